//! Constraints for `#[schema(…)]`, and the step that turns a type into the CRD that Garboard serves.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use schemars::{Schema, transform::Transform};
use serde_json::{Value, json};

/// The CRD of `K`, with unknown fields preserved at every level.
pub(crate) fn crd<K: CustomResourceExt>() -> CustomResourceDefinition {
    let mut crd = K::crd();
    let roots = crd.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut());
    roots.for_each(preserve_unknown_fields);
    crd
}

/// Pruning starts again at each level that has a schema, so marking the root is not enough.
fn preserve_unknown_fields(schema: &mut JSONSchemaProps) {
    if schema.type_.as_deref() == Some("object") {
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
    }
    schema.properties.iter_mut().flat_map(|p| p.values_mut()).for_each(preserve_unknown_fields);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        preserve_unknown_fields(items);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        preserve_unknown_fields(values);
    }
}

fn keyword(name: &'static str, value: impl Into<Value>) -> impl Transform {
    let value = value.into();
    move |schema: &mut Schema| drop(schema.insert(name.into(), value.clone()))
}

fn append(name: &'static str, value: Value) -> impl Transform {
    move |schema: &mut Schema| {
        if let Value::Array(list) = schema.ensure_object().entry(name).or_insert(json!([])) {
            list.push(value.clone());
        }
    }
}

fn both(mut first: impl Transform, mut second: impl Transform) -> impl Transform {
    move |schema: &mut Schema| {
        first.transform(schema);
        second.transform(schema);
    }
}

/// A CEL rule, and what the user is told when it fails.
pub(crate) fn rule(cel: &str, message: &str) -> impl Transform + use<> {
    append("x-kubernetes-validations", json!({"rule": cel, "message": message}))
}

/// Applies a constraint to the items of a list.
pub(crate) fn each(mut constraint: impl Transform) -> impl Transform {
    move |schema: &mut Schema| {
        if let Some(Ok(items)) = schema.get_mut("items").map(<&mut Schema>::try_from) {
            constraint.transform(items);
        }
    }
}

/// The only values allowed. The Rust type stays `String`, so that an object from a newer cluster still reads.
pub(crate) fn one_of(values: &[&str]) -> impl Transform + use<> {
    keyword("enum", json!(values))
}

/// A regular expression that a string must match.
pub(crate) fn pattern(regex: &'static str) -> impl Transform {
    keyword("pattern", regex)
}

/// Bounds on the length of a list.
pub(crate) fn items(min: u32, max: u32) -> impl Transform {
    both(keyword("minItems", min), keyword("maxItems", max))
}

/// A list without duplicates.
pub(crate) fn set() -> impl Transform {
    keyword("x-kubernetes-list-type", "set")
}

/// A list of objects that these fields identify.
pub(crate) fn keyed_by(keys: &[&str]) -> impl Transform + use<> {
    both(keyword("x-kubernetes-list-type", "map"), keyword("x-kubernetes-list-map-keys", json!(keys)))
}

/// Requires a field whose Rust type would leave it optional.
pub(crate) fn require(field: &'static str) -> impl Transform {
    append("required", field.into())
}

/// Lets the API server store `null`, which it otherwise drops.
pub(crate) fn nullable() -> impl Transform {
    keyword("nullable", true)
}

/// Makes a field optional whose Rust type would require it.
pub(crate) fn optional(field: &'static str) -> impl Transform {
    move |schema: &mut Schema| {
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name != field);
        }
    }
}

/// Keeps a `#[serde(default)]` out of the schema, so that the API server does not fill it in.
pub(crate) fn no_default() -> impl Transform {
    |schema: &mut Schema| drop(schema.remove("default"))
}
