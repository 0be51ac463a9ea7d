//! `route.openshift.io/v1`: host names that lead to Services.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::transform::Transform;

use crate::NameReference;
use crate::config::Condition;
use crate::schema::{at, both, default, dns_name, exactly_when, items, keyed_by, length, one_of, pattern, range, rule};

/// The headers of one direction. A value ends up in HAProxy's configuration, so beside plain text it may hold only
/// `%%` and a few harmless samples, such as `%{+Q}[req.hdr(host),lower]`.
fn headers(direction: &str) -> impl Transform + use<> {
    let flags = r"\{[-+]?[EQX](,[-+]?[EQX])*\}";
    let sample = format!(r"\[(ssl_c_der|{direction}\.hdr\([-[:alnum:]]+\))(,base64|,lower)*\]");
    let value = pattern(format!("^([^%[:cntrl:]]|%%|%({flags})?{sample})+$"));
    both(both(items(0, 20), keyed_by(&["name"])), at("/items/properties/action/properties/set/properties/value", value))
}

objects! {
    /// A host name, and where its traffic goes.
    #[derive(Default, CustomResource)]
    #[kube(group = "route.openshift.io", version = "v1", kind = "Route", namespaced, category = "all")]
    #[kube(doc = "Exposes a Service under a host name.")]
    #[kube(status = "RouteStatus", derive = "Default", derive = "PartialEq")]
    #[kube(printcolumn(name = "Host/Port", type_ = "string", json_path = ".spec.host"))]
    #[kube(printcolumn(name = "Path", type_ = "string", json_path = ".spec.path"))]
    #[kube(printcolumn(name = "Services", type_ = "string", json_path = ".spec.to.name"))]
    #[kube(printcolumn(name = "Port", type_ = "string", json_path = ".spec.port.targetPort"))]
    #[kube(printcolumn(name = "Termination", type_ = "string", json_path = ".spec.tls.termination"))]
    #[kube(printcolumn(name = "Wildcard", type_ = "string", json_path = ".spec.wildcardPolicy"))]
    #[schema(rule("!has(self.httpHeaders) || !has(self.tls) || self.tls.termination != 'passthrough'",
        "a passthrough route cannot change headers"))]
    pub struct RouteSpec {
        /// The host name; generated if empty.
        #[schema(dns_name())]
        pub host: Option<String>,
        /// Asks for a name under each router's domain. Ignored if there is a host.
        #[schema(dns_name())]
        pub subdomain: Option<String>,
        /// Only requests under this path match.
        #[schema(pattern("^(/|$)"))]
        pub path: Option<String>,
        /// The main backend.
        pub to: RouteTarget,
        /// More backends, which share the traffic by weight.
        #[schema(items(0, 3))]
        pub alternate_backends: Vec<RouteTarget>,
        /// The backends' port.
        pub port: Option<RoutePort>,
        /// How TLS is handled; plain HTTP if absent.
        pub tls: Option<RouteTls>,
        /// Subdomain also claims the host's siblings.
        #[schema(one_of(&["", "None", "Subdomain"]), default("None"))]
        pub wildcard_policy: Option<String>,
        /// Changes to HTTP headers.
        pub http_headers: Option<RouteHeaders>,
        ..
    }

    /// A backend.
    #[derive(Default)]
    pub struct RouteTarget {
        /// Always Service.
        #[schema(one_of(&["", "Service"]), default("Service"))]
        pub kind: String,
        /// The Service.
        #[schema(length(1, 253))]
        pub name: String,
        /// Its share of the traffic; 0 for none.
        #[schema(range(0, 256), default(100))]
        pub weight: Option<i32>,
        ..
    }

    /// A port of the backends' pods.
    #[derive(Default)]
    pub struct RoutePort {
        /// The pods' port number, or the name of the Service's port.
        pub target_port: IntOrString,
        ..
    }

    /// How a route handles TLS.
    #[derive(Default)]
    #[schema(rule("self.termination != 'passthrough' || self.?insecureEdgeTerminationPolicy.orValue('') != 'Allow'",
        "a passthrough route cannot allow plain HTTP"))]
    pub struct RouteTls {
        /// Where TLS ends.
        #[schema(one_of(&["edge", "passthrough", "reencrypt"]))]
        pub termination: String,
        /// What happens to plain HTTP.
        #[schema(one_of(&["", "None", "Allow", "Redirect"]))]
        pub insecure_edge_termination_policy: Option<String>,
        /// The serving certificate, as PEM.
        pub certificate: Option<String>,
        /// Its private key, as PEM.
        pub key: Option<String>,
        /// Its chain, as PEM.
        pub ca_certificate: Option<String>,
        /// The CA that the backends' certificates must come from, for reencrypt.
        #[serde(rename = "destinationCACertificate")]
        pub destination_ca_certificate: Option<String>,
        /// A TLS Secret to serve instead of `certificate` and `key`.
        pub external_certificate: Option<NameReference>,
        ..
    }

    /// A route's settings for HTTP headers.
    #[derive(Default)]
    pub struct RouteHeaders {
        /// The changes.
        pub actions: Option<HeaderActions>,
        ..
    }

    /// Changes to HTTP headers, in order.
    #[derive(Default)]
    pub struct HeaderActions {
        /// On the way to the backend.
        #[schema(headers("req"))]
        pub request: Vec<Header>,
        /// On the way to the client.
        #[schema(headers("res"))]
        pub response: Vec<Header>,
        ..
    }

    /// A change to one header.
    #[derive(Default)]
    pub struct Header {
        /// The header's name.
        #[schema(length(1, 255), pattern(r"^[-\w!#$%&'*+.^`|~]+$"))]
        #[schema(rule("!(self.lowerAscii() in ['cookie', 'set-cookie', 'proxy', 'strict-transport-security'])",
            "a route cannot change this header"))]
        pub name: String,
        /// What to do with it.
        pub action: HeaderAction,
        ..
    }

    /// Sets or deletes a header.
    #[derive(Default)]
    #[schema(exactly_when("set", "type", "Set"))]
    pub struct HeaderAction {
        /// Which of the two.
        #[serde(rename = "type")]
        #[schema(one_of(&["Set", "Delete"]))]
        pub type_: String,
        /// For Set.
        pub set: Option<HeaderValue>,
        ..
    }

    /// What to set a header to.
    #[derive(Default)]
    pub struct HeaderValue {
        /// Text, in HAProxy's log format.
        #[schema(length(1, 16384))]
        pub value: String,
        ..
    }

    /// What routers made of a route.
    #[derive(Default)]
    pub struct RouteStatus {
        /// One entry for each router.
        pub ingress: Vec<RouteIngress>,
        ..
    }

    /// What one router made of a route.
    #[derive(Default)]
    pub struct RouteIngress {
        /// The host that it serves the route under.
        pub host: Option<String>,
        /// The router.
        pub router_name: Option<String>,
        /// A name of the router, for CNAME records.
        pub router_canonical_hostname: Option<String>,
        /// The wildcard policy that it applied.
        pub wildcard_policy: Option<String>,
        /// Admitted.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        ..
    }
}
