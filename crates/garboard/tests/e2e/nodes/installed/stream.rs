//! A steady stream of pod creations against a quota that is always nearly full.

use std::path::PathBuf;

use super::*;
use crate::harness::Background;

const LIMIT: usize = 4;

/// Each of two creators tries a pod that must be refused and three that may pass, and then deletes its own.
const SCRIPT: &str = r#"
pods="$(oc whoami --show-server)/api/v1/namespaces/stream/pods"
ask() { curl -qs --max-time 20 --noproxy '*' --cacert "$pki/ca.crt" --cert "$pki/developer.crt" --key "$pki/developer.key" -H 'content-type: application/json' "$@" | tr -d '\n'; }
while [ ! -e stream.stop ]; do
  for pod in root plain plain plain; do echo "$(ask -d "@$pod$1.json" "$pods")" >> "stream$1.log"; done
  echo "$(ask -H 'accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' "$pods")" >> "stream$1.log"
  ask -X DELETE "$pods?labelSelector=by%3D$1" > /dev/null
done
touch "stream$1.done"
"#;

pub struct Stream {
    folder: PathBuf,
    _creators: [Background; 2],
}

impl Stream {
    pub fn start(stock: &Stock) -> Self {
        stock.namespace("stream");
        stock.oc(&format!("create clusterresourcequota stream --project-label-selector=kubernetes.io/metadata.name=stream --hard=pods={LIMIT}")).ok();
        stock.await_object("clusterresourcequota stream", |quota| quota["status"]["total"]["used"]["pods"] == "0");
        std::os::unix::fs::symlink(stock.dir.join("pki"), stock.scratch.join("pki")).unwrap();
        stock.write("stream.sh", format!("pki=pki{SCRIPT}"));
        let creators = [0, 1].map(|creator| {
            let mut pod = root_pod("stream/p");
            pod["metadata"] = json!({"generateName": "p-", "labels": {"by": creator.to_string()}});
            pod["spec"]["schedulerName"] = "nobody".into();
            stock.write(format!("root{creator}.json"), pod.to_string());
            pod["spec"]["containers"][0]["securityContext"] = Value::Null;
            stock.write(format!("plain{creator}.json"), pod.to_string());
            stock.background(&format!("sh stream.sh {creator}"))
        });
        let stream = Self { folder: stock.scratch.clone(), _creators: creators };
        stream.goes_on();
        stream
    }

    fn answers(&self) -> Vec<Value> {
        let logs = [0, 1].map(|creator| {
            std::fs::read_to_string(self.folder.join(format!("stream{creator}.log"))).unwrap_or_default()
        });
        let lines = logs.iter().flat_map(|log| log.split_inclusive('\n')).filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap_or_default()).collect()
    }

    fn created(&self) -> Vec<Value> {
        self.answers().into_iter().filter(|answer| answer["kind"] == "Pod").collect()
    }

    /// Waits until more pods have been admitted.
    pub fn goes_on(&self) {
        let before = self.created().len();
        until(|| self.created().len() > before + 10);
    }

    /// The answers that were no verdict.
    pub fn failures(&self) -> Vec<String> {
        let is_verdict = |it: &Value| it["metadata"].is_object() && (it["kind"] != "Status" || it["code"] == 403);
        self.answers().iter().filter(|answer| !is_verdict(answer)).map(Value::to_string).collect()
    }

    pub fn finish(self, stock: &Stock) {
        stock.write("stream.stop", "");
        until(|| [0, 1].iter().all(|creator| self.folder.join(format!("stream{creator}.done")).exists()));
        for pod in self.created() {
            let user = pod["spec"]["containers"][0]["securityContext"]["runAsUser"].as_u64();
            assert!(
                user >= Some(1_000_000_000) && pod["metadata"]["annotations"]["openshift.io/scc"] == "restricted-v2",
                "{pod}"
            );
        }
        let answers = self.answers();
        assert!(answers.iter().any(|it| it["message"].as_str().is_some_and(|text| text.contains("exceeded quota"))));
        let most = answers.iter().filter_map(|answer| Some(answer["items"].as_array()?.len())).max();
        assert!(most.is_some_and(|most| most <= LIMIT), "{most:?} pods at once");
    }
}
