//! Kubeconfigs that carry their certificates, so that they can be copied anywhere.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::yaml;
use garboard_host::pki::Pair;
use serde_json::{Value, json};

/// One user's way into one cluster.
pub(crate) struct Access<'a> {
    pub cluster: &'a str,
    pub url: &'a str,
    pub authority: &'a str,
    pub user: &'a str,
    pub pair: &'a Pair,
}

impl Access<'_> {
    /// The kubeconfig that `existing` should become, or nothing if it serves as it is.
    ///
    /// `oc project` and `oc login` add contexts, users and aliases of the cluster; those stay, and stay working.
    pub(crate) fn mend(&self, existing: &[u8]) -> Option<Value> {
        let cluster = json!({ "server": self.url, "certificate-authority-data": STANDARD.encode(self.authority) });
        let user = json!({
            "client-certificate-data": STANDARD.encode(&self.pair.certificate),
            "client-key-data": STANDARD.encode(&self.pair.key),
        });
        let before = yaml::read(existing).ok().and_then(|documents| Some(documents.into_iter().next()?.value));
        let before = before.filter(|config| config["kind"] == "Config");
        let mut config = before.clone().unwrap_or_else(|| {
            let context = json!({ "cluster": self.cluster, "user": self.user, "namespace": "default" });
            json!({
                "apiVersion": "v1", "kind": "Config", "current-context": self.user,
                "contexts": [{ "name": self.user, "context": context }],
            })
        });
        set(&mut config["clusters"], "cluster", self.cluster, "server", &cluster);
        set(&mut config["users"], "user", self.user, "client-certificate-data", &user);
        Some(config).filter(|config| Some(config) != before.as_ref())
    }
}

/// Gives `fields` to the entry called `name`, and to its copies: the entries that agree with it in the field `mark`.
fn set(list: &mut Value, holder: &str, name: &str, mark: &str, fields: &Value) {
    let mut entries: Vec<Value> =
        list.as_array().into_iter().flatten().filter(|e| e[holder].is_object()).cloned().collect();
    let old_mark = entries.iter().find(|entry| entry["name"] == name).map(|entry| entry[holder][mark].clone());
    for entry in &mut entries {
        if entry["name"] == name || old_mark.as_ref().is_some_and(|old| !old.is_null() && entry[holder][mark] == *old) {
            for (key, value) in fields.as_object().into_iter().flatten() {
                entry[holder][key] = value.clone();
            }
        }
    }
    if old_mark.is_none() {
        entries.push(json!({ "name": name, holder: fields }));
    }
    *list = entries.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mend(url: &str, existing: &Value) -> Option<Value> {
        let pair = Pair { certificate: "certificate".into(), key: "key".into() };
        Access { cluster: "c", url, authority: "ca", user: "admin", pair: &pair }.mend(existing.to_string().as_bytes())
    }

    #[test]
    fn what_oc_added_survives_a_move_and_follows_it() {
        let mut config = mend("https://old", &json!("damaged")).unwrap();
        config["current-context"] = "mine".into();
        for (name, server) in [("alias", "https://old"), ("other", "https://other")] {
            config["clusters"].as_array_mut().unwrap().push(json!({"name": name, "cluster": {"server": server}}));
        }
        let moved = mend("https://new", &config).unwrap();
        let servers: Vec<_> = moved["clusters"].as_array().unwrap().iter().map(|c| &c["cluster"]["server"]).collect();
        assert_eq!(servers, ["https://new", "https://new", "https://other"]);
        assert_eq!(moved["current-context"], "mine");
        assert_eq!(mend("https://new", &moved), None);
    }
}
