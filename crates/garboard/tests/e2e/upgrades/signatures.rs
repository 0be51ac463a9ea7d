//! `release sign`, and the verifier, each against GnuPG.

use garboard_images::signature::Verification;
use garboard_release::update::Claim;

use super::*;

fn verdict(place: &Cluster, digest: &str, keyrings: &[&str], signatures: &[&str]) -> Result<(), String> {
    let read = |name: &str| std::fs::read(place.scratch.join(name)).unwrap();
    let keyrings = keyrings.iter().map(|name| (name.to_string(), String::from_utf8(read(name)).unwrap())).collect();
    let mut verification = Verification::new(digest, &keyrings)?;
    signatures.iter().for_each(|name| verification.consider(&read(name)));
    verification.verdict()
}

#[test]
fn gnupg_verifies_what_is_signed_and_a_folder_is_signed_as_its_image() {
    let place = Cluster::place();
    let Some(team) = Team::new(&place) else { return };
    place.write_release("1.0.0", &objects("1.0.0"));
    let image = format!("{}/release:1", team.registry.address);
    let script = format!(
        "gpg --passphrase secret --s2k-count 65536 --quick-generate-key locked ed25519 cert never
         gpg --passphrase secret --quick-add-key $(gpg --with-colons -k =locked | grep ^fpr | cut -d: -f10) nistp256/ecdsa sign
         gpg --passphrase secret --export-secret-subkeys =locked > locked.key
         printf 'secret\\r\\n' > passphrase; sed 's/$/\\r/' team.key | iconv -t utf-16 > windows.key
         garboard release new --from-release release --to-image {image}
         garboard release sign release --key windows.key --store store
         garboard release sign {image} --key locked.key --passphrase-file passphrase --store store"
    );
    team.sh(&script).ok();
    let digest = team.sh(&format!("garboard release sign {image} --key team.key -o json")).json()["digest"].take();
    let digest = digest.as_str().unwrap();
    for (number, signer) in [(1, "team"), (2, "locked")] {
        let opened = team.sh(&format!("gpg --decrypt store/{}/signature-{number}", digest.replace(':', "=")));
        assert!(opened.err.contains(&format!("Good signature from \"{signer}\"")), "{opened:?}");
        assert_eq!(Claim::check(opened.out.as_bytes(), digest), Ok(()));
    }
    team.sh("garboard release sign release --key locked.key").fails(2, "--passphrase-file");
    team.sh("garboard release sign release --key team.pub").fails(2, "exactly one secret key");
    team.sh("garboard release sign release --key passphrase").fails(2, "not an OpenPGP key");
}

#[test]
fn only_a_sound_signature_by_every_keyring_passes() {
    let place = Cluster::place();
    let Some(team) = Team::new(&place) else { return };
    place.write("claim", Claim::bytes("r", "sha256:1"));
    team.sh(
        "then='--faked-system-time 20200101T000000!'
         gpg --quick-generate-key rsa rsa2048 sign never; gpg --quick-generate-key revoked ed25519 sign never
         gpg $then --quick-generate-key expired ed25519 sign 1d; gpg $then --quick-generate-key old ed25519 sign never
         for key in team rsa revoked; do gpg -u =$key -o $key.sig --sign claim; done
         gpg $then -u =expired -o expired.sig --sign claim
         gpg $then -u =old --default-sig-expire 1d -o lapsed.sig --sign claim
         gpg -u =rsa --digest-algo SHA1 -o weak.sig --sign claim; gpg -o bare.sig --store claim
         gpg -u =team -z 0 -o - --sign claim | sed s/sha256:1/sha256:2/ > forged.sig
         head -c 9000000 /dev/zero | gpg -u =team -o bomb.sig --sign
         sed s/^:-/-/ gnupg/openpgp-revocs.d/$(gpg --with-colons -k =revoked | grep ^fpr | cut -d: -f10).rev | gpg --import
         for key in rsa revoked expired old; do gpg -a --export =$key > $key.pub; done; cat rsa.pub team.pub > both.pub",
    )
    .ok();
    for (key, cause) in [("expired.pub", "has expired"), ("team.key", "holds a secret key")] {
        team.sh(&format!("garboard release new --name 1.0.0 --dry-run --offline a=a/b --verify-with {key}"))
            .fails(2, cause);
    }
    let check = |keyrings: &[&str], signatures: &[&str]| verdict(&place, "sha256:1", keyrings, signatures);
    assert_eq!(check(&["both.pub"], &["team.sig"]), Ok(()));
    assert_eq!(check(&["rsa.pub", "team.pub"], &["bare.sig", "team.sig", "rsa.sig"]), Ok(()));
    for (keyrings, signature, cause) in [
        (&["rsa.pub", "team.pub"][..], "team.sig", "no good signature by rsa.pub"),
        (&["revoked.pub"], "revoked.sig", "it is revoked"),
        (&["expired.pub"], "expired.sig", "but it has expired"),
        (&["old.pub"], "lapsed.sig", "a signature has expired"),
        (&["rsa.pub"], "weak.sig", "no good signature"),
        (&["team.pub"], "bare.sig", "not a signed OpenPGP message"),
        (&["team.pub"], "bomb.sig", "not a signed OpenPGP message"),
        (&["claim"], "team.sig", "not an OpenPGP key"),
        (&[], "team.sig", "trusts no key"),
    ] {
        let refusal = check(keyrings, &[signature]).unwrap_err();
        assert!(refusal.contains(cause), "{signature}: {refusal}");
    }
    assert!(verdict(&place, "sha256:2", &["team.pub"], &["forged.sig"]).unwrap_err().contains("has been altered"));
}
