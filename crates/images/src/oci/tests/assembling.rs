//! Images made of this machine's programs.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::json;

use super::archives::{inspect, load, untar};
use crate::oci::{Recipe, assemble};

const EMPTY: Recipe = Recipe { name: "web:1", programs: &[], links: &[], entrypoint: &["/bin/app"], user: "1000:2000" };

#[test]
fn an_image_is_the_same_wherever_its_files_come_from_and_any_user_can_run_it() {
    let folder = tempfile::tempdir().unwrap();
    let links = [("/bin/alias".to_owned(), "app".to_owned())];
    let [(image, bytes), again] = ["a", "b"].map(|name| {
        let (file, out) = (folder.path().join(name), folder.path().join("out.tar"));
        fs::write(&file, "#!/bin/sh\n").unwrap();
        if name == "b" {
            File::open(&file).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }
        let image = assemble(&Recipe { programs: &[(&file, "/bin/app")], links: &links, ..EMPTY }, &out).unwrap();
        (image, fs::read(out).unwrap())
    });
    assert!((&image, &bytes) == (&again.0, &again.1));
    assert_eq!(image.names, ["docker.io/library/web:1"]);
    assert_eq!(load(&bytes).unwrap()[0].digest, image.digest);

    let (config, layers) = inspect(&bytes, &[image]).remove(0);
    assert_eq!(
        (&config["config"]["Entrypoint"], &config["config"]["User"]),
        (&json!(["/bin/app"]), &json!("1000:2000"))
    );
    let files = untar(&layers[0]);
    let modes: Vec<_> =
        files.iter().map(|(path, (header, _))| format!("{path} {:o}", header.mode().unwrap())).collect();
    assert_eq!(
        modes,
        ["bin 755", "bin/alias 777", "bin/app 755", "etc 755", "etc/group 644", "etc/passwd 644", "tmp 1777"]
    );
    assert!(String::from_utf8_lossy(&files["etc/passwd"].1).contains(":x:1000:2000:"));
}

#[test]
fn a_dynamic_program_brings_all_that_its_loader_asks_for() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.tar");
    let programs = [(Path::new("/bin/sh"), "/app/sh"), (Path::new("/bin/ls"), "/app/ls")];
    let image = assemble(&Recipe { programs: &programs, ..EMPTY }, &out).unwrap();
    let files = untar(&inspect(&fs::read(out).unwrap(), &[image])[0].1[0]);

    let listing = String::from_utf8(Command::new("ldd").arg("/bin/ls").output().unwrap().stdout).unwrap();
    let libraries: Vec<_> = listing.split_whitespace().filter(|word| word.starts_with('/')).collect();
    assert!(libraries.len() >= 2, "{listing}");
    for library in libraries {
        let (name, contents) = (Path::new(library).file_name().unwrap(), fs::read(library).unwrap());
        assert!(
            files.iter().any(|(path, (_, bytes))| Path::new(path).ends_with(name) && *bytes == contents),
            "{library}"
        );
    }
    let loader = listing.split_whitespace().find(|word| word.starts_with('/') && word.contains("/ld-")).unwrap();
    assert!(files.contains_key(&loader[1..]), "{loader}");
}

#[test]
fn an_impossible_recipe_leaves_the_old_archive() {
    let folder = tempfile::tempdir().unwrap();
    let (out, script) = (folder.path().join("out.tar"), folder.path().join("script"));
    fs::write(&out, "old").unwrap();
    fs::write(&script, "").unwrap();
    for (file, path, expected) in [
        (script.as_path(), "bin/app", "not absolute"),
        (&script, "/bin/../app", "has .. in it"),
        (&script, "/tmp", "something else is there"),
        (&script, "/etc/passwd/app", "is a file or a link"),
        (&folder.path().join("absent"), "/app", "absent: No such file"),
        (folder.path(), "/app", "not a regular file"),
    ] {
        let message = assemble(&Recipe { programs: &[(file, path)], ..EMPTY }, &out).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!((fs::read_to_string(&out).unwrap().as_str(), fs::read_dir(&folder).unwrap().count()), ("old", 2));

    let link = folder.path().join("link");
    std::os::unix::fs::symlink(&out, &link).unwrap();
    assert!(assemble(&EMPTY, &link).unwrap_err().to_string().contains("not a regular file"));
}

#[test]
fn the_fingerprint_follows_settings_sizes_and_times() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let recipe = Recipe { programs: &[(file.path(), "/app")], ..EMPTY };
    let mut seen = vec![recipe.fingerprint(), Recipe { user: "1", ..recipe }.fingerprint()];
    assert_eq!(seen[0], recipe.fingerprint());
    for size in [0, 1] {
        file.as_file().set_len(size).unwrap();
        file.as_file().set_modified(UNIX_EPOCH).unwrap();
        assert!(!seen.contains(&recipe.fingerprint()));
        seen.push(recipe.fingerprint());
    }
}
