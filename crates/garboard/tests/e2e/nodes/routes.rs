//! Routes, served by the real HAProxy.

use super::service_ca::start_server;
use super::world::{World, world};
use super::*;
use crate::harness::until;

/// A project of the developer's.
struct Site<'a> {
    cluster: &'a Cluster,
    namespace: &'static str,
    routes: Value,
}

impl<'a> Site<'a> {
    fn new(world: &'a World, namespace: &'static str) -> Self {
        let cluster = &world.cluster;
        cluster.oc_as_developer(&format!("new-project {namespace} --skip-config-write")).ok();
        Self { cluster, namespace, routes: cluster.status()["routes"].clone() }
    }

    fn oc(&self, arguments: &str) -> Ran {
        self.cluster.oc_as_developer(&format!("{arguments} -n {}", self.namespace))
    }

    /// A pod and a Service, which answer with their name under any of a few paths.
    fn web(&self, name: &str) {
        let script =
            format!("cd /tmp; mkdir api; echo {name} | tee index.html > api/index.html; exec httpd -f -p 8080");
        self.serve(name, &script);
    }

    fn serve(&self, name: &str, script: &str) {
        let mut pod =
            sleeper(&format!("{}/{name}", self.namespace), json!({}), json!({"command": ["sh", "-c", script]}));
        pod["metadata"]["labels"] = json!({"app": name});
        self.cluster.start_pod(&pod);
        self.oc(&format!("expose pod {name} --port=8080")).ok();
    }

    fn host(&self, route: &str) -> String {
        format!("{route}-{}.{}", self.namespace, self.routes["domain"].as_str().unwrap())
    }

    /// From the host, trusting the router's authority unless `flags` name another.
    fn curl(&self, flags: &str, url: &str) -> String {
        let mut curl = self.cluster.client("curl");
        curl.args([
            "-qsS",
            "--noproxy",
            "*",
            "--max-time",
            "10",
            "--cacert",
            self.routes["authority"].as_str().unwrap(),
        ]);
        let ran = curl.args(flags.split_whitespace()).arg(url).run();
        ran.out + &ran.err
    }

    #[track_caller]
    fn await_answer(&self, flags: &str, url: &str, wanted: &str) {
        eventually(|| self.curl(flags, url), |answer| answer.contains(wanted));
    }

    fn create(&self, name: &str, annotations: Value, spec: Value) -> Ran {
        let mut route = object(
            "route.openshift.io/v1",
            "Route",
            &format!("{}/{name}", self.namespace),
            json!({"spec": {"to": {"kind": "Service", "name": "one"}}}),
        );
        json_patch::merge(&mut route, &json!({"metadata": {"annotations": annotations}, "spec": spec}));
        self.cluster.client("oc").args(["create", "-f-", "--as=developer"]).run_with(&route.to_string())
    }

    /// `True`, or the reason why not.
    fn verdict(&self, name: &str) -> String {
        let route =
            self.cluster.await_object(&format!("route {name} -n {}", self.namespace), |it| it["status"].is_object());
        let condition = &route["status"]["ingress"][0]["conditions"][0];
        condition[if condition["status"] == "True" { "status" } else { "reason" }].as_str().unwrap().into()
    }
}

#[test]
fn a_developer_exposes_services_in_every_way() {
    let Some(world) = world() else { return };
    let site = Site::new(&world, "site");
    assert_eq!((&site.routes["httpPort"], &site.routes["httpsPort"]), (&json!(80), &json!(443)));
    ["one", "two"].iter().for_each(|name| site.web(name));
    site.oc("expose service one").ok();
    let plain = format!("http://{}", site.host("one"));
    site.await_answer("", &plain, "one\n");
    assert_eq!(
        (site.verdict("one").as_str(), site.cluster.exec("site/two", &format!("wget -qO- {plain}")).ok().as_str()),
        ("True", "one\n")
    );
    site.oc(&format!("expose service two --name=api --path=/api --hostname={}", site.host("one"))).ok();
    site.await_answer("", &format!("{plain}/api/"), "two\n");
    assert!(site.curl("", &format!("{plain}/apiary")).contains("404"));

    site.oc("create route edge edge --service=one --insecure-policy=Redirect").ok();
    site.await_answer(
        "-L -w %{url_effective}",
        &format!("http://{}/api/?a", site.host("edge")),
        &format!("one\nhttps://{}/api/?a", site.host("edge")),
    );
    start_server(site.cluster, "site");
    site.oc("create route reencrypt again --service=server").ok();
    site.await_answer("", &format!("https://{}", site.host("again")), "APIResourceList");
    // The pod's own certificate reaches the client, so it asks by the name in that.
    site.oc("create route passthrough through --service=server --hostname=server.site.svc").ok();
    site.oc("extract configmap/openshift-service-ca.crt").ok();
    site.await_answer(
        "--cacert service-ca.crt --resolve server.site.svc:443:127.0.0.1",
        "https://server.site.svc",
        "APIResourceList",
    );

    let second = json!({"kind": "Service", "name": "two", "weight": 3});
    site.cluster.patch("route one -n site", json!({"spec": {"to": {"weight": 1}, "alternateBackends": [second]}}));
    eventually(
        || site.curl("", &format!("{plain}/?[1-200]")).matches("two").count(),
        |count| (140..=160).contains(count),
    );
    let stuck = site.curl("-b /dev/null", &format!("{plain}/?[1-20]"));
    assert!([0, 20].contains(&stuck.matches("two").count()), "{stuck}");

    let other = Site::new(&world, "rival");
    other.create("thief", json!({}), json!({"host": site.host("one"), "path": "/login"})).ok();
    assert_eq!(other.verdict("thief"), "HostAlreadyClaimed");

    let peers = json!([{"namespaceSelector": {"matchLabels": {"policy-group.network.openshift.io/ingress": ""}}}]);
    site.cluster.create(&object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        "site/shut",
        json!({"spec": {"podSelector": {}}}),
    ));
    site.await_answer("--max-time 1", &format!("{plain}/api/"), "timed out");
    site.cluster.patch("networkpolicy shut -n site", json!({"spec": {"ingress": [{"from": peers}]}}));
    site.await_answer("--max-time 1", &format!("{plain}/api/"), "two\n");
    site.cluster.oc("delete networkpolicy shut -n site").ok();
}

#[test]
fn ingresses_websockets_and_annotations_take_effect() {
    let Some(world) = world() else { return };
    let site = Site::new(&world, "more");
    site.web("one");
    let answer = r#"echo 'while read -r line && [ ${#line} -gt 1 ]; do case $line in *slow*) sleep 5;; esac; all="$all $line"; done
        printf "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: a\r\n\r\ntunnelled %s" "$all"' > /tmp/answer"#;
    site.serve("socket", &format!("{answer}; exec nc -ll -p 8080 -e sh /tmp/answer"));
    let headers = json!({"actions": {"request": [{"name": "X-Said", "action": {"type": "Set", "set": {"value": "'100%%' # \"%[req.hdr(upgrade)]\""}}}]}});
    site.create(
        "socket",
        json!({"haproxy.router.openshift.io/timeout": "1s"}),
        json!({"to": {"name": "socket"}, "httpHeaders": headers}),
    )
    .ok();
    let (upgrade, url) = (
        "-H Connection:upgrade -H Upgrade:websocket -H Sec-WebSocket-Version:13 -H Sec-WebSocket-Key:dGhlIHNhbXBsZSBub25jZQ==",
        format!("http://{}", site.host("socket")),
    );
    let seen = eventually(|| site.curl(upgrade, &url), |seen| seen.contains("tunnelled"));
    assert!(seen.contains("x-said: '100%' # \"websocket\"") && seen.contains("x-forwarded-proto: http"), "{seen}");
    assert!(site.curl(upgrade, &format!("{url}/slow")).contains("504"));
    site.create("moved", json!({"haproxy.router.openshift.io/rewrite-target": "/api"}), json!({"path": "/old"})).ok();
    site.await_answer("", &format!("http://{}/old/", site.host("moved")), "one\n");

    let host = site.host("ingress");
    let own = rcgen::generate_simple_self_signed([host.clone()]).unwrap();
    site.cluster.write("own.crt", own.cert.pem());
    site.cluster.write("own.key", own.signing_key.serialize_pem());
    site.oc(&format!("create ingress web --rule={host}/*=one:8080,tls=own")).ok();
    until(|| site.oc("get events").out.contains("the Secret own is missing"));
    site.oc("create secret tls own --cert=own.crt --key=own.key").ok();
    site.await_answer("--cacert own.crt", &format!("https://{host}"), "one\n");
    site.cluster
        .await_object("ingress web -n more", |it| it["status"]["loadBalancer"]["ingress"][0]["hostname"].is_string());
    site.oc("delete ingress web").ok();
    site.await_answer("", &format!("https://{host}"), "no Route has this host");
}

#[test]
fn a_bad_route_is_rejected_alone() {
    let Some(world) = world() else { return };
    let site = Site::new(&world, "odd");
    site.web("one");
    let [first, second] = ["a.test", "b.test"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let mismatched =
        json!({"termination": "edge", "certificate": first.cert.pem(), "key": second.signing_key.serialize_pem()});
    site.create("mismatched", json!({}), json!({"tls": mismatched})).ok();
    let hollow = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    site.create("hollow", json!({}), json!({"tls": {"termination": "reencrypt", "destinationCACertificate": hollow}}))
        .ok();
    assert_eq!(["mismatched", "hollow"].map(|name| site.verdict(name)), ["ExtendedValidationFailed"; 2]);

    let text = "/'\"\n#\\ x\nbackend none";
    let own = [
        "timeout",
        "timeout-tunnel",
        "balance",
        "disable_cookies",
        "hsts_header",
        "rewrite-target",
        "set-forwarded-headers",
    ];
    let keys = own.map(|name| format!("haproxy.router.openshift.io/{name}")).into_iter();
    let annotations = Value::from_iter(
        keys.chain(["cookie_name", "cookie-same-site"].map(|it| format!("router.openshift.io/{it}")))
            .map(|key| (key, text)),
    );
    site.create(
        "accepted",
        annotations,
        json!({"path": text, "to": {"name": text}, "port": {"targetPort": text}, "tls": {"termination": "reencrypt"}}),
    )
    .ok();
    site.create("listed", json!({"haproxy.router.openshift.io/ip_allowlist": text}), json!({})).ok();
    site.create(
        "keyed",
        json!({}),
        json!({"tls": {"termination": "edge", "certificate": text, "key": text, "caCertificate": text}}),
    )
    .ok();
    assert_eq!(
        ["accepted", "listed", "keyed"].map(|name| site.verdict(name)),
        ["True", "ExtendedValidationFailed", "ExtendedValidationFailed"]
    );
    let header = json!({"actions": {"response": [{"name": "A", "action": {"type": "Set", "set": {"value": text}}}]}});
    for spec in [json!({"host": text}), json!({"subdomain": text}), json!({"httpHeaders": header})] {
        site.create("refused", json!({}), spec).fails(1, "is invalid");
    }

    site.create("last", json!({}), json!({"subdomain": "last-odd"})).ok();
    site.await_answer("", &format!("http://{}", site.host("last")), "one\n");
    assert!(!site.cluster.status()["warnings"].to_string().contains("Routes"));
}
