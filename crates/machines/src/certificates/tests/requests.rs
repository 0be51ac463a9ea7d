//! What is told from a request alone.

use rcgen::{Attribute, BasicConstraints, CustomExtension, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, SanType};

use super::*;

/// Has evidence for both certificates of the node `a`.
fn court() -> Court {
    Court::new([local("a", Some(at(0)))])
}

#[track_caller]
fn assert_flawed(asked: &Asked, words: &str) {
    let mut court = court();
    assert_eq!(court.try_out(asked), "InvalidRequest", "{words}");
    assert!(court.message("trial").contains(words), "{}", court.message("trial"));
}

fn altered(alter: impl Fn(&mut CertificateParams)) -> Asked {
    let mut params = params("a", &["a"]);
    alter(&mut params);
    serving("a", &["a"]).containing(&pem(&params))
}

/// OCPBUGS-11225.
#[test]
fn key_encipherment_is_optional_and_no_other_usage_is() {
    for (asked, own, other) in
        [(serving("a", &["a"]), "server auth", "client auth"), (local_client("a"), "client auth", "server auth")]
    {
        let with = |usages: &[&str]| asked.clone().with("usages", json!(usages));
        assert_eq!(court().try_out(&with(&[own, "digital signature"])), APPROVED);
        assert_eq!(court().try_out(&with(&["key encipherment", "digital signature", own])), APPROVED);
        assert_flawed(&with(&["digital signature", own, other]), "usages");
        assert_flawed(&with(&["digital signature", own, "cert sign"]), "usages");
        assert_flawed(&with(&["key encipherment", own]), "usages");
    }
}

#[test]
fn nothing_is_asked_for_beyond_names_and_addresses() {
    let san = |san: SanType| altered(move |it| it.subject_alt_names.push(san.clone()));
    assert_flawed(&san(SanType::Rfc822Name("a@example.com".try_into().unwrap())), "alternative name");
    assert_flawed(&san(SanType::URI("spiffe://example.com/a".try_into().unwrap())), "alternative name");
    assert_flawed(&san(SanType::OtherName((vec![1, 2, 3], "a".into()))), "alternative name");
    assert_flawed(&serving("a", &["*.a"]), "alternative name");
    assert_flawed(&serving("a", &[]), "needs a name");
    assert_flawed(&local_client("a").containing(&pem(&params("a", &["a"]))), "no alternative names");
    assert_flawed(&altered(|it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)), "authority");
    assert_flawed(&altered(|it| it.key_usages = vec![KeyUsagePurpose::KeyCertSign]), "usages");
    assert_flawed(&altered(|it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]), "usages");
    let extension = CustomExtension::from_oid_content(&[1, 2, 3], vec![5, 0]);
    assert_flawed(&altered(|it| it.custom_extensions.push(extension.clone())), "extension");
    let attribute = Attribute { oid: &[1, 2, 3], values: vec![0x31, 0] };
    let request = params("a", &["a"]).serialize_request_with_attributes(&KeyPair::generate().unwrap(), vec![attribute]);
    assert_flawed(&serving("a", &["a"]).containing(&request.unwrap().pem().unwrap()), "attribute");

    let spelt_out = altered(|it| {
        (it.is_ca, it.key_usages) = (IsCa::ExplicitNoCa, vec![KeyUsagePurpose::DigitalSignature]);
        it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    });
    assert_eq!(court().try_out(&spelt_out), APPROVED);
}

#[test]
fn the_subject_is_a_node_and_no_more() {
    let subject = |type_: DnType, value| altered(move |it| it.distinguished_name.push(type_.clone(), value));
    assert_flawed(&subject(DnType::OrganizationName, "system:masters"), "subject");
    assert_flawed(&subject(DnType::CustomDnType(vec![2, 5, 4, 10]), "system:masters"), "subject");
    assert_flawed(&subject(DnType::CommonName, "a"), "subject");
    assert_flawed(&subject(DnType::CommonName, "system:node:"), "subject");
}

#[test]
fn a_request_is_one_block_signed_by_its_key() {
    let good = pem(&params("a", &["a"]));
    assert_flawed(&serving("a", &["a"]).containing("nonsense"), "PKCS");
    assert_flawed(&serving("a", &["a"]).containing(&(good.clone() + &pem(&params("b", &["b"])))), "PKCS");
    // The signature comes last.
    let mut forged = good.into_bytes();
    let place = forged.len() - "-----END CERTIFICATE REQUEST-----\n".len() - 12;
    let place = place - usize::from(forged[place] == b'\n');
    forged[place] = if forged[place] == b'A' { b'B' } else { b'A' };
    assert_flawed(&serving("a", &["a"]).containing(&String::from_utf8(forged).unwrap()), "signature");
}

/// OCPBUGS-23544 is the first.
#[test]
fn other_signers_closed_requests_and_client_renewals_are_left_alone() {
    let good = serving("a", &["a"]);
    assert_eq!(good.clone().with("signerName", "kubernetes.io/kube-apiserver-client".into()).read("multus"), None);
    for type_ in ["Approved", "Denied", "Failed"] {
        assert_eq!(good.clone().having(type_, 1).read("closed"), None);
    }
    assert_eq!(client("a").by("system:node:a", &["system:nodes"]).read("renewal"), None);
    assert_eq!(court().try_out(&client("a").by("system:node:b", &["system:nodes"])), "WrongRequester");
}
