//! What the API says of itself: discovery and OpenAPI.
//!
//! There is no `/apis`, so the API server builds aggregated discovery from the list of resources. OpenAPI cannot be
//! left out in the same way: the API server would log an error and ask again, for ever.

use garboard_policy::project::{API_VERSION, GROUP};
use serde_json::{Value, json};

/// The document at `path`, if there is one.
pub(super) fn at(path: &str) -> Option<Value> {
    let (api, info) = (format!("apis/{API_VERSION}"), json!({ "title": "Projects", "version": "v1" }));
    Some(match path.strip_prefix('/')? {
        path if path == api => resources(),
        "openapi/v2" => json!({ "swagger": "2.0", "info": info, "paths": paths(), "definitions": schemas() }),
        "openapi/v3" => json!({ "paths": { &api: { "serverRelativeURL": format!("/openapi/v3/{api}") } } }),
        path if path.strip_prefix("openapi/v3/") == Some(&api) => {
            json!({ "openapi": "3.0.0", "info": info, "paths": paths(), "components": { "schemas": schemas() } })
        }
        _ => return None,
    })
}

fn resources() -> Value {
    let resource = |kind: &str, verbs: &[&str]| {
        let singular = kind.to_lowercase();
        let plural = format!("{singular}s");
        json!({ "name": plural, "singularName": singular, "namespaced": false, "kind": kind, "verbs": verbs })
    };
    let resources = [
        resource("ProjectRequest", &["create", "list"]),
        resource("Project", &["create", "delete", "get", "list", "patch", "update", "watch"]),
    ];
    json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION, "resources": resources })
}

fn gvk(kind: &str) -> Value {
    json!({ "group": GROUP, "version": "v1", "kind": kind })
}

/// Enough for `oc explain` to get from a resource to its kind.
fn paths() -> Value {
    let path = |kind: &str| {
        let create = json!({
            "operationId": format!("createProjectOpenshiftIoV1{kind}"),
            "responses": { "201": { "description": "Created" } },
            "x-kubernetes-action": "post",
            "x-kubernetes-group-version-kind": gvk(kind),
        });
        (format!("/apis/{API_VERSION}/{}s", kind.to_lowercase()), json!({ "post": create }))
    };
    ["Project", "ProjectRequest"].into_iter().map(path).collect()
}

fn schemas() -> Value {
    let field = |type_: &str, description: &str| json!({ "type": type_, "description": description });
    let schema = |kind: &str, description: &str, mut properties: Value| {
        properties["apiVersion"] = field("string", "The group and version.");
        properties["kind"] = field("string", "The kind.");
        properties["metadata"] = field("object", "The standard metadata. The name is that of the namespace.");
        let schema = json!({
            "type": "object", "description": description, "properties": properties,
            "x-kubernetes-group-version-kind": [gvk(kind)],
        });
        (format!("com.github.openshift.api.project.v1.{kind}"), schema)
    };
    let project = json!({
        "spec": field("object", "The namespace's finalizers. Read-only."),
        "status": field("object", "The namespace's phase and conditions. Read-only."),
    });
    let request = json!({
        "displayName": field("string", "A name for people to read, on one line."),
        "description": field("string", "What the project is for."),
    });
    Value::from_iter([
        schema(
            "Project",
            "A namespace, as its members see it. Its display name and description can be edited.",
            project,
        ),
        schema("ProjectRequest", "Asks for a new project, with the requester as its admin.", request),
    ])
}
