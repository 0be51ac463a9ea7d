//! vSphere's older config, in INI, as the YAML that has replaced it.

use crate::config::ini::Ini;
use crate::config::yaml::Node;

/// Sections and keys that the controller does not know are converted like the others.
pub(super) fn converted(ini: &Ini) -> Result<Node, String> {
    let mut config = Node::EMPTY;
    for section in ini.sections() {
        let name = camel_case(&section.name);
        let name = if name == "virtualcenter" { "vcenter" } else { &name };
        let node = match &section.label {
            Some(label) => config.at(name).at(label),
            None => config.at(name),
        };
        for (key, text) in section.entries() {
            let name = camel_case(key);
            let fault = |wanted| format!("[{}] {key} is not {wanted}; correct it", section.name);
            node.add(&name, value(&name, text).map_err(fault)?);
        }
        let has_server = section.entries().any(|(key, _)| key.eq_ignore_ascii_case("server"));
        if let ("vcenter", Some(label), false) = (name, &section.label, has_server) {
            *node.at("server") = Node::text(label);
        }
    }
    Ok(config)
}

/// The error is what the text should have been.
fn value(key: &str, text: &str) -> Result<Node, &'static str> {
    Ok(match key {
        "port" | "soapRoundtripCount" => {
            let number: u32 = if text.is_empty() { 0 } else { text.parse().map_err(|_| "a whole number")? };
            Node::Scalar(number.to_string())
        }
        "insecureFlag" | "apiDisable" => match text.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Node::Scalar("true".into()),
            "0" | "false" | "no" | "off" => Node::Scalar("false".into()),
            _ => return Err("true or false"),
        },
        "datacenters" | "ipFamily" => Node::texts(text.split(',').map(str::trim).filter(|item| !item.is_empty())),
        _ => Node::text(text),
    })
}

fn camel_case(name: &str) -> String {
    let lower = name.to_lowercase();
    let mut words = lower.split('-');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut all, word| {
        let mut letters = word.chars();
        all.extend(letters.next().map(|letter| letter.to_ascii_uppercase()).into_iter().chain(letters));
        all
    })
}
