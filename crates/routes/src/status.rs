//! What the router says in a Route's status.

use garboard_api::conditions::Editor;
use garboard_api::route::RouteIngress;
use jiff::Timestamp;

use crate::Rejection;

const ROUTER: &str = "default";

/// `ingress` with this router's verdict, unless it has that already. Other routers' entries stay.
pub fn reported(
    ingress: &[RouteIngress],
    (host, domain): (&str, &str),
    rejection: Option<&Rejection>,
    now: Timestamp,
) -> Option<Vec<RouteIngress>> {
    let is_own = |entry: &RouteIngress| entry.router_name.as_deref() == Some(ROUTER);
    let before = ingress.iter().find(|entry| is_own(entry));
    let mut own = RouteIngress {
        host: Some(host.into()),
        router_name: Some(ROUTER.into()),
        router_canonical_hostname: Some(format!("router-{ROUTER}.{domain}")),
        wildcard_policy: Some(
            if rejection.is_some_and(|it| it.reason == "RouteNotAdmitted") { "Subdomain" } else { "None" }.into(),
        ),
        ..before.cloned().unwrap_or_default()
    };
    let (reason, message) = rejection.map_or(("", ""), |it| (it.reason, &it.message));
    Editor::new(&mut own.conditions, now).set("Admitted", rejection.is_none(), reason, message);
    (before != Some(&own))
        .then(|| [own].into_iter().chain(ingress.iter().filter(|entry| !is_own(entry)).cloned()).collect())
}
