//! Traffic into and out of the cluster.

use super::world::{HOST, STRANGER, world};
use super::*;

#[test]
fn pods_get_out_through_a_host_that_drops_forwarded_packets_and_nobody_gets_in() {
    let Some(world) = world() else { return };
    let (cluster, as_stranger) = (world.with_namespace("egress"), world.as_stranger());
    cluster.write("www/hello", "from outside");
    let _server =
        cluster.background(&format!("{as_stranger} '{}' httpd -f -p 8080 -h www", program("busybox").display()));
    cluster.start_pod(&sleeper("egress/client", json!({}), json!({})));
    let fetch = |url: &str| cluster.exec("egress/client", &format!("wget -qO- {url}"));
    // Only the host's resolver, on its loopback, knows this name.
    eventually(|| fetch("http://stranger.example.com:8080/hello"), |ran| ran.out == "from outside");

    // It knows the way now, and still gets no answer from the kubelet, which does answer the host.
    let node = cluster.node_address(0);
    let ask = format!("curl -sk --noproxy '*' --connect-timeout 2 https://{node}:10250/healthz");
    assert_eq!(cluster.sh(&ask).ok(), "Unauthorized");
    let attempt =
        cluster.sh(&format!("{as_stranger} ip route add {node} via {HOST} src {STRANGER}; {as_stranger} {ask}"));
    cluster.sh(&format!("{as_stranger} ip route delete {node}")).ok();
    assert_eq!(attempt.code, Some(28), "{attempt:?}");

    // The mirrors hold the cluster's pull secret.
    let hub = format!("{}.2:5000/v2/", node.rsplit_once('.').unwrap().0);
    assert_eq!(cluster.sh(&format!("curl -s --noproxy '*' {hub}")).code, Some(7));
    let from_node = format!("nsenter --net --target {} curl -s --noproxy '*' {hub}", cluster.pids()["node-1"]);
    cluster.sh(&from_node).ok();
    fetch(&format!("http://{hub}")).fails(1, "Connection refused");
}
