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
    roots.for_each(finish);
    crd
}

fn finish(schema: &mut JSONSchemaProps) {
    // Clients that check `required` do not know that the server would fill in a default.
    if let (Some(required), Some(properties)) = (&mut schema.required, &schema.properties) {
        required.retain(|name| properties.get(name).is_none_or(|property| property.default.is_none()));
    }
    schema.required.take_if(|required| required.is_empty());
    // Pruning starts again at each level that has a schema, so marking the root is not enough.
    if schema.type_.as_deref() == Some("object") {
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
    }
    // `additionalProperties: true` would keep an open object's own keys, and prune whatever is nested in them.
    schema.additional_properties.take_if(|values| matches!(values, JSONSchemaPropsOrBool::Bool(_)));
    schema.properties.iter_mut().flat_map(|p| p.values_mut()).for_each(finish);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        finish(items);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        finish(values);
    }
}

/// A lower-case DNS label of any length, unanchored.
pub(crate) const LABEL: &str = "[0-9a-z]+(-+[0-9a-z]+)*";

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

/// Two constraints as one.
pub(crate) fn both(mut first: impl Transform, mut second: impl Transform) -> impl Transform {
    move |schema: &mut Schema| {
        first.transform(schema);
        second.transform(schema);
    }
}

/// A CEL rule, and what the user is told when it fails.
pub(crate) fn rule(cel: &str, message: &str) -> impl Transform + use<> {
    append("x-kubernetes-validations", json!({"rule": cel, "message": message}))
}

/// A value that no update may change.
pub(crate) fn immutable() -> impl Transform {
    rule("self == oldSelf", "cannot be changed")
}

/// A field of this object that no update may remove.
pub(crate) fn stays(field: &str) -> impl Transform + use<> {
    rule(&format!("has(self.{field}) || !has(oldSelf.{field})"), &format!("{field} cannot be removed"))
}

/// A field of this object that no update may add or remove.
pub(crate) fn set_at_creation(field: &str) -> impl Transform + use<> {
    rule(&format!("has(self.{field}) == has(oldSelf.{field})"), &format!("{field} cannot be added or removed later"))
}

/// A field of this object that is there exactly when the field `tag` has this value.
pub(crate) fn exactly_when(field: &str, tag: &str, value: &str) -> impl Transform + use<> {
    rule(
        &format!("has(self.{field}) == (has(self.{tag}) && self.{tag} == '{value}')"),
        &format!("{field} must be given if {tag} is {value}, and only then"),
    )
}

/// A field of this object that may be there only when the field `tag` has this value.
pub(crate) fn only_when(field: &str, tag: &str, value: &str) -> impl Transform + use<> {
    rule(
        &format!("!has(self.{field}) || has(self.{tag}) && self.{tag} == '{value}'"),
        &format!("{field} needs {tag} to be {value}"),
    )
}

/// Applies a constraint to the part of a schema that a JSON pointer names.
pub(crate) fn at(pointer: &'static str, mut constraint: impl Transform) -> impl Transform {
    move |schema: &mut Schema| {
        debug_assert!(schema.pointer(pointer).is_some(), "the schema has no {pointer}");
        if let Some(Ok(part)) = schema.pointer_mut(pointer).map(<&mut Schema>::try_from) {
            constraint.transform(part);
        }
    }
}

/// Describes a field that has no Rust type, and is read from `extra` if at all.
pub(crate) fn untyped(name: &'static str, described: Value) -> impl Transform {
    move |schema: &mut Schema| schema.ensure_object().entry("properties").or_insert(json!({}))[name] = described.clone()
}

/// Applies a constraint to the items of a list.
pub(crate) fn each(constraint: impl Transform) -> impl Transform {
    at("/items", constraint)
}

/// What the API server stores when the field is left out.
pub(crate) fn default(value: impl Into<Value>) -> impl Transform {
    keyword("default", value)
}

/// The only values allowed. The Rust type stays `String`, so that an object from a newer cluster still reads.
pub(crate) fn one_of(values: &[&str]) -> impl Transform + use<> {
    keyword("enum", json!(values))
}

/// A regular expression that a string must match.
pub(crate) fn pattern(regex: impl Into<String>) -> impl Transform {
    keyword("pattern", regex.into())
}

/// Bounds on the length of a string.
pub(crate) fn length(min: u32, max: u32) -> impl Transform {
    both(keyword("minLength", min), keyword("maxLength", max))
}

/// The least that a number may be.
pub(crate) fn at_least(min: i64) -> impl Transform {
    keyword("minimum", min)
}

/// Bounds on a number.
pub(crate) fn range(min: i64, max: i64) -> impl Transform {
    both(at_least(min), keyword("maximum", max))
}

/// A lower-case DNS name, or the empty string.
pub(crate) fn dns_name() -> impl Transform {
    both(length(0, 253), pattern(format!(r"^({LABEL}(\.{LABEL})*)?$")))
}

/// A list with at least one item.
pub(crate) fn not_empty() -> impl Transform {
    keyword("minItems", 1)
}

/// An IPv4 or IPv6 address.
pub(crate) fn ip() -> impl Transform {
    both(length(1, 39), rule("isIP(self)", "must be an IP address"))
}

/// An IPv4 or IPv6 network.
pub(crate) fn cidr() -> impl Transform {
    both(length(1, 43), rule("isCIDR(self)", "must be a network in CIDR notation"))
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

/// An object that server-side apply replaces whole, as a selector must be.
pub(crate) fn atomic() -> impl Transform {
    keyword("x-kubernetes-map-type", "atomic")
}
