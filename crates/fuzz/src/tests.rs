use std::fs;
use std::path::Path;

use crate::TARGETS;

#[test]
fn every_seed_and_past_finding_passes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    assert_eq!(fs::read_dir(root.join("seeds")).unwrap().count(), TARGETS.len());
    for (name, target) in TARGETS {
        assert!(root.join(format!("dictionaries/{name}.dict")).is_file(), "{name} has no dictionary");
        for seed in fs::read_dir(root.join("seeds").join(name)).unwrap() {
            let path = seed.unwrap().path();
            println!("{}", path.display());
            target(&fs::read(path).unwrap());
        }
    }
}
