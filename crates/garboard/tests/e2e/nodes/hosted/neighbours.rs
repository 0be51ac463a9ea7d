//! What one guest can do to another. The two in the shared etcd have names that flatten alike, as in Kamaji's PR 1235.

use super::*;

/// `third` has an etcd of its own, whose pod has a shell.
pub(super) fn they_stay_apart(third: &Guest<'_>) {
    let host = third.host;
    let flags = "--platform none --etcd shared";
    let [first, second] = std::thread::scope(|scope| {
        ["a-b/c", "a/b-c"]
            .map(|path| scope.spawn(move || Guest::create(host, path, flags)))
            .map(|it| it.join().unwrap())
    });
    assert!(first.plane != second.plane && [&first, &second].iter().any(|guest| guest.plane == "a-b-c"));
    first.sh("oc create configmap private").ok();
    second.sh("oc get configmap private").fails(1, "NotFound");
    // Only a cluster's deletion purges its data.
    host.oc("delete configmaps -n garboard-hosted -l hosted.garboard.internal/aside").ok();

    credentials_open_no_other_cluster(&first, &second);
    a_guest_only_pod_reaches_no_other_cluster(third, &first);
    let [own, other] =
        [&first, &second].map(|guest| host.get(&guest.object())["metadata"]["uid"].as_str().unwrap().to_owned());
    let files = |name: &str| {
        format!(
            "oc extract -n {} secret/etcd-client-tls --keys=tls.{name} --to=- | {IN_ETCD} sh -c 'cat > /var/lib/etcd/{name}'",
            first.plane
        )
    };
    host.sh(&[files("crt"), files("key")].join("\n")).ok();
    let as_first = "env ETCDCTL_CERT=/var/lib/etcd/crt ETCDCTL_KEY=/var/lib/etcd/key";
    let read = |who: &str, uid: &str| host.sh(&format!("{IN_ETCD} {who} etcdctl get /{uid}/ --prefix --keys-only"));
    assert!(read(as_first, &own).ok().contains("configmaps/default/private"));
    read(as_first, &other).fails(1, "permission denied");

    second.command("destroy", "--no-wait").ok();
    host.await_object(&second.object(), Value::is_null);
    assert_eq!(read("", &other).ok(), "");
    assert_eq!(host.sh(&format!("{IN_ETCD} etcdctl user list")).ok(), format!("{own}\nroot\n"));
    first.sh("oc get configmap private").ok();
    first.command("destroy", "--no-wait").ok();
}

/// Its node shares a network with the management cluster's, which here has a route to the guest's pod `web`.
pub(super) fn a_guests_pods_are_out_of_reach(guest: &Guest<'_>) {
    let (host, pod) = (guest.host, guest.sh("oc get pod web -n demo -o json").json());
    let [address, node] = ["podIP", "hostIP"].map(|field| pod["status"][field].as_str().unwrap());
    let on_node =
        |script: &str| host.sh(&format!("nsenter --net --target {} sh -ec '{script}'", host.pids()["node-1"]));
    on_node(&format!("ip route add {address} via {node}; curl -sk --noproxy \\* -m 9 https://{node}:10250")).ok();
    assert_eq!(on_node(&format!("curl -s --noproxy \\* -m 2 {address}:8080/hostname")).code, Some(28));
}

const IN_ETCD: &str = "oc exec -i -n garboard-hosted etcd-0 -c etcd --";

fn credentials_open_no_other_cluster(own: &Guest<'_>, other: &Guest<'_>) {
    let (host, view) = (own.host, "oc config view --flatten -o json");
    let token = json!({"token": own.sh("oc create token default").ok().trim()});
    for user in [own.sh(view).json()["users"][0]["user"].clone(), token] {
        for (mut config, is_own) in
            [(own.sh(view).json(), true), (other.sh(view).json(), false), (host.sh(view).json(), false)]
        {
            config["users"][0]["user"] = user.clone();
            host.write("borrowed", config.to_string());
            let ran = host.sh("oc --kubeconfig borrowed get --raw /api");
            assert_eq!((ran.code == Some(0), ran.err.contains("must be logged in")), (is_own, !is_own), "{ran:?}");
        }
    }
}

fn a_guest_only_pod_reaches_no_other_cluster(own: &Guest<'_>, other: &Guest<'_>) {
    let host = own.host;
    let management = host.get("endpointslice kubernetes");
    let endpoint = &host.get(&other.object())["status"]["controlPlaneEndpoint"];
    let at = |address: &Value, port: &Value| format!("{} {port}", address.as_str().unwrap());
    let barred = [
        "kubernetes.default.svc.cluster.local 443".into(),
        at(&management["endpoints"][0]["addresses"][0], &management["ports"][0]["port"]),
        at(&endpoint["host"], &endpoint["port"]),
        at(&endpoint["host"], &10250.into()),
        at(&other.pods("kube-apiserver")[0]["status"]["podIP"], &6443.into()),
        at(&other.pods("base")[0]["status"]["podIP"], &8443.into()),
        "etcd-client.garboard-hosted.svc.cluster.local 2379".into(),
    ];
    let knocks = barred
        .iter()
        .map(String::as_str)
        .chain(["kube-apiserver 6443"])
        .map(|it| format!("(nc -w 3 {it} -e true && echo {it}) &"));
    let script = format!("{} wait; ls /var/run/secrets 2> /dev/null; true", Vec::from_iter(knocks).join(" "));
    assert_eq!(host.exec(&format!("{}/etcd-0", own.plane), &script).ok(), "kube-apiserver 6443\n");

    // Any other pod reaches what is public, so the addresses are right.
    host.start_pod(&sleeper("default/outsider", json!({}), json!({})));
    let reached = host.exec("default/outsider", &script).ok();
    assert_eq!(barred.map(|it| reached.contains(&it)), [true, true, true, true, true, false, false], "{reached}");
}
