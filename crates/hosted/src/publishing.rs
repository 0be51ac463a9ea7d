//! How clients and nodes reach a guest's API server.

use garboard_api::hypershift::{ApiEndpoint, HostedCluster, PublishingStrategy};
use serde_json::json;

use crate::component::selector;
use crate::object::{Kind, Live, Object, Place};

pub(crate) const API_SERVER: &str = "kube-apiserver";
pub(crate) const API_PORT: u16 = 6443;

pub(crate) fn service(place: Place<'_>, strategy: &PublishingStrategy) -> Object {
    let node_port = strategy.node_port.as_ref().and_then(|it| it.port).filter(|port| *port > 0);
    let port = json!({ "name": "https", "port": API_PORT, "nodePort": node_port });
    let spec = json!({ "type": strategy.type_, "selector": selector(API_SERVER), "ports": [port] });
    place.object(Kind::SERVICE, API_SERVER, json!({ "spec": spec }))
}

/// Where the cluster is published, once its Service has a port or an address.
pub(crate) fn endpoint(cluster: &HostedCluster, place: Place<'_>, live: &Live) -> Option<ApiEndpoint> {
    let strategy = &cluster.spec.services.iter().find(|it| it.service == "APIServer")?.service_publishing_strategy;
    let service = live.get(&place.id(Kind::SERVICE, API_SERVER));
    let (host, port) = match &strategy.node_port {
        Some(it) => (it.address.as_str(), service["spec"]["ports"][0]["nodePort"].as_i64()?.try_into().ok()?),
        None => {
            let ingress = service["status"]["loadBalancer"]["ingress"].get(0)?;
            let given = strategy.load_balancer.as_ref().and_then(|it| it.hostname.as_deref());
            let names = [given, ingress["hostname"].as_str(), ingress["ip"].as_str()];
            (names.into_iter().flatten().find(|name| !name.is_empty())?, API_PORT.into())
        }
    };
    Some(ApiEndpoint { host: host.into(), port, ..ApiEndpoint::default() })
}

/// The URL of an API server.
pub fn url(host: &str, port: i32) -> String {
    if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") }
}
