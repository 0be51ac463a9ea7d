//! A file's source on the first line and [settings](crate::settings) of its Ignition config below, through rendering.

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_api::machine_config::{MachineConfig, MachineConfigPool};
use garboard_machines::config::{Config, MOST_BYTES, render};
use serde_json::{Value, from_value, json};

use crate::settings;

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (source, lines) = text.split_once('\n').unwrap_or((&text, ""));
    let mut ignition = with_file(source);
    settings::apply(&mut ignition, lines);
    let config = machine_config("b", &ignition);
    let Ok(read) = Config::of(&config.spec) else { return };
    assert!(read.files.values().flat_map(|file| &file.contents).map(Vec::len).sum::<usize>() <= MOST_BYTES);
    assert!(read.files.keys().all(|path| path.starts_with('/') && !path.split('/').any(|part| part == "..")));

    // The input is also the content of a file, in one encoding or the other, for the config to be laid over.
    let encoded = match input.len() % 2 {
        0 => format!("data:;base64,{}", BASE64_STANDARD.encode(input)),
        _ => input.iter().fold("data:,".to_owned(), |url, byte| url + &format!("%{byte:02x}")),
    };
    let earlier = machine_config("a", &with_file(&encoded));
    let decoded = Config::of(&earlier.spec).expect("an encoded file can be read");
    assert_eq!(decoded.files["/etc/a"].contents.as_deref(), Ok(input));

    let pool: MachineConfigPool =
        from_value(json!({"metadata": {"name": "p"}, "spec": {"machineConfigSelector": {"matchLabels": {"a": "a"}}}}))
            .expect("this is a pool");
    if let Ok(rendered) = render(&pool, [&earlier, &config]) {
        // A node has only the object.
        assert_eq!(Config::of(&rendered.object.spec), Ok(rendered.config));
    }
}

fn with_file(source: &str) -> Value {
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": source}}]}})
}

fn machine_config(name: &str, ignition: &Value) -> MachineConfig {
    let spec = json!({"config": ignition.as_object()});
    from_value(json!({"metadata": {"name": name, "labels": {"a": "a"}}, "spec": spec})).expect("config holds anything")
}
