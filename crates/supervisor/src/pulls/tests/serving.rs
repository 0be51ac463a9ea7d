use std::sync::Arc;

use futures::TryStreamExt;
use garboard_images::registry::{Client, Trust};
use reqwest::{Method, RequestBuilder, Response};
use tokio::net::TcpListener;

use super::mock::{self, LAYER, Login, MANIFEST, Mock, digest};
use super::*;
use crate::pulls::endpoint::Endpoint;

/// `u:p` and `v:q`.
const ONE: &str = "dTpw";
const OTHER: &str = "djpx";

/// Asks as containerd does.
struct Node {
    endpoint: Arc<Endpoint>,
    url: String,
}

impl Node {
    async fn start(observed: &Observed) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let node = Self { endpoint: Arc::default(), url: format!("http://{}", listener.local_addr().unwrap()) };
        node.endpoint.adopt(observed.settings());
        tokio::spawn(node.endpoint.clone().serve(listener));
        node
    }

    fn request(&self, method: Method, repository: &str, item: &str) -> RequestBuilder {
        let (registry, path) = repository.split_once('/').unwrap();
        mock::http().request(method, format!("{}/v2/{path}/{item}?ns={}", self.url, registry.replace(':', "%3A")))
    }

    async fn resolve(&self, repository: &str, version: &str) -> Response {
        self.request(Method::HEAD, repository, &format!("manifests/{version}")).send().await.unwrap()
    }

    async fn get(&self, repository: &str, item: &str) -> Response {
        self.request(Method::GET, repository, item).send().await.unwrap()
    }

    async fn assert_pulls(&self, repository: &str, version: &str) {
        let head = self.resolve(repository, version).await;
        assert_eq!(head.status(), 200, "{repository}");
        assert_eq!(head.headers()["docker-content-digest"], digest(MANIFEST));
        assert_eq!(head.headers()["content-length"], MANIFEST.len().to_string());
        assert_eq!(head.headers()["content-type"], "application/vnd.oci.image.manifest.v1+json");
        for (collection, content) in [("manifests", MANIFEST), ("blobs", LAYER)] {
            let response = self.get(repository, &format!("{collection}/{}", digest(content))).await;
            assert_eq!(response.text().await.unwrap(), content);
        }
    }
}

#[tokio::test]
async fn mirrors_are_tried_in_order_and_the_rest_of_a_pull_stays_with_the_one_that_delivered() {
    let (mirror, locked) = (Mock::start(Login::Open).await, Mock::start(Login::Basic(ONE)).await);
    let places = [&locked.at("x"), &mirror.at("absent"), &mirror.at("corrupt"), &mirror.at("copy"), &mirror.at("last")];
    let node = Node::start(&Observed::default().by_digest(allow("s.test/team", &places.map(String::as_str)))).await;
    node.assert_pulls("s.test/team/app", &digest(MANIFEST)).await;
    assert_eq!(locked.asked(), ["x/app"]);
    assert_eq!(mirror.asked(), ["absent/app", "corrupt/app", "copy/app", "copy/app", "copy/app"]);
    // Even where a mirror failed, so that containerd reports what the source says.
    assert_eq!(node.resolve("s.test/team/absent", &digest(MANIFEST)).await.status(), 404);
}

#[tokio::test]
async fn a_mirror_serves_only_its_kind_of_pull() {
    let mirror = Mock::start(Login::Open).await;
    let observed = Observed::default().by_digest(allow("digests.test", &[&mirror.address]));
    let node = Node::start(&observed.by_tag(allow("tags.test", &[&mirror.address]))).await;
    assert_eq!(node.resolve("digests.test/app", "1").await.status(), 404);
    assert_eq!(node.resolve("tags.test/app", &digest(MANIFEST)).await.status(), 404);
    assert_eq!(mirror.asked(), [""; 0]);
    node.assert_pulls("digests.test/app", &digest(MANIFEST)).await;
    node.assert_pulls("tags.test/app", "1").await;
}

#[tokio::test]
async fn each_mirror_gets_its_own_entry_of_the_pull_secret() {
    let (basic, bearer) = (Mock::start(Login::Basic(ONE)).await, Mock::start(Login::Bearer(OTHER)).await);
    let observed = Observed::default().by_tag(allow("basic.test", &[&basic.at("wrong"), &basic.at("team")]));
    let observed = observed.by_tag(allow("bearer.test", &[&bearer.address]));
    let node = Node::start(&observed).await;
    // What a pod has for the source is not for its mirror.
    let with_own = node.request(Method::HEAD, "basic.test/app", "manifests/1").basic_auth("u", Some("p"));
    assert_eq!(with_own.send().await.unwrap().status(), 404);
    assert_eq!(node.resolve("bearer.test/app", "1").await.status(), 404);

    let auths = [(basic.address.clone(), OTHER), (basic.at("team"), ONE), (bearer.address.clone(), OTHER)];
    let auths = auths.into_iter().map(|(key, auth)| (key, json!({ "auth": auth })));
    node.endpoint.adopt(observed.with_auths(auths.collect()).settings());
    node.assert_pulls("basic.test/app", "1").await;
    node.assert_pulls("bearer.test/app", "1").await;
}

#[tokio::test]
async fn a_mirror_with_a_private_ca_works_once_that_is_trusted() {
    let ca = authority("private");
    let mirror = Mock::start_tls(&ca).await;
    let observed = Observed::default().by_tag(never("s.test", &[&mirror.address]));
    let node = Node::start(&observed).await;
    let refusal = node.get("s.test/app", "manifests/1").await;
    assert_eq!(refusal.status(), 502);
    assert!(refusal.text().await.unwrap().contains("its certificate is not accepted"));
    node.endpoint.adopt(observed.with_bundle("user-ca-bundle", &ca.certificate).settings());
    node.assert_pulls("s.test/app", "1").await;
}

#[tokio::test]
async fn a_forbidden_source_is_never_contacted_and_its_neighbours_still_work() {
    let (source, mirror) = (Mock::start(Login::Open).await, Mock::start(Login::Open).await);
    let observed = Observed::default().by_digest(never(&source.at("shut"), &[&mirror.at("absent")]));
    let node = Node::start(&observed.by_digest(never("docker.io/shut", &[&mirror.at("absent")]))).await;
    for repository in [&source.at("shut/app"), "docker.io/shut/app"] {
        assert_eq!(node.resolve(repository, &digest(MANIFEST)).await.status(), 404);
        assert_eq!(node.resolve(repository, "1").await.status(), 404);
        assert_eq!(node.get(repository, &format!("blobs/{}", digest(LAYER))).await.status(), 404);
    }
    assert_eq!(source.asked(), [""; 0]);
    node.assert_pulls(&source.at("open"), "1").await;
    let redirect = node.resolve("docker.io/library/app", "1").await;
    assert_eq!(redirect.status(), 307);
    assert_eq!(redirect.headers()["location"], "https://registry-1.docker.io/v2/library/app/manifests/1");
}

#[tokio::test]
async fn a_registry_on_loopback_is_relayed_with_the_pods_credentials() {
    let (source, node) = (Mock::start(Login::Bearer(ONE)).await, Node::start(&Observed::default()).await);
    let request = || node.request(Method::GET, &source.at("app").replace("127.0.0.1", "localhost"), "manifests/1");
    let granted = request().basic_auth("u", Some("p")).send().await.unwrap();
    assert_eq!(granted.text().await.unwrap(), MANIFEST);
    let missing = node.request(Method::HEAD, &source.at("absent"), "manifests/1").basic_auth("u", Some("p"));
    assert_eq!(missing.send().await.unwrap().status(), 410);
    // The token that one pod earned is not another's.
    for request in [request(), request().basic_auth("u", Some("wrong"))] {
        let denial = request.send().await.unwrap();
        assert_eq!(denial.status(), 401);
        assert_eq!(denial.headers()["www-authenticate"], r#"Basic realm="garboard""#);
    }
}

#[tokio::test]
async fn a_blob_with_the_wrong_digest_ends_in_an_error() {
    let (registry, client) = (Mock::start(Login::Open).await, Client::new(Trust::default()));
    let (repository, wanted) = (registry.at("corrupt").parse().unwrap(), digest(LAYER).parse().unwrap());
    let blob = client.blob(&repository, &wanted, None).await.unwrap();
    let error = blob.chunks.try_collect::<Vec<_>>().await.unwrap_err().to_string();
    assert!(error.contains(&digest(LAYER)), "{error}");
}

#[tokio::test]
async fn only_reads_of_well_named_manifests_and_blobs_are_passed_on() {
    let mirror = Mock::start(Login::Open).await;
    let node = Node::start(&Observed::default().by_tag(allow("s.test", &[&mirror.address]))).await;
    for method in [Method::PUT, Method::POST, Method::DELETE, Method::PATCH] {
        assert_eq!(node.request(method, "s.test/app", "manifests/1").send().await.unwrap().status(), 405);
    }
    for (repository, item) in [
        ("s.test/app", "tags/list"),
        ("s.test/app", "blobs/1"),
        ("s.test/app", "manifests/1%3Fx"),
        ("s.test/a%2F..%2Fb", "manifests/1"),
        ("me@s.test/app", "manifests/1"),
        ("/app", "manifests/1"),
    ] {
        assert_eq!(node.get(repository, item).await.status(), 400, "{repository} {item}");
    }
    assert_eq!(node.resolve("unnamed.test/app", "1").await.status(), 404);
    assert_eq!(mirror.asked(), [""; 0]);
}
