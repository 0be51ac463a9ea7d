//! The JSON conventions that all API types share, stated once.

use serde::{Deserialize, Deserializer};

/// The fields of an object that have no Rust type, kept so that writing the object back loses nothing.
pub type Extra = serde_json::Map<String, serde_json::Value>;

/// An `Option` whose `None` is written, and stored, as `null` instead of being left out.
pub type Nullable<T> = Option<T>;

/// Go writes an empty list or map as `null`.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(d: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(d)?.unwrap_or_default())
}

/// The unknown fields of a kind without a `spec`. kube writes `apiVersion` and `kind` itself, so they are not kept.
pub(crate) fn top_level_extra<'de, D: Deserializer<'de>>(d: D) -> Result<Extra, D::Error> {
    let mut extra = Extra::deserialize(d)?;
    extra.retain(|key, _| key != "apiVersion" && key != "kind");
    Ok(extra)
}

/// Declares API structs. Names are camelCase in JSON, and a field's type decides the rest:
///
/// | Type | In the schema | Absent or `null` reads as | Written |
/// |---|---|---|---|
/// | `Option<T>`, `Vec<T>`, `BTreeMap<K, V>` | optional | empty | unless empty |
/// | `Nullable<T>` | optional, nullable | `None` | always |
/// | `String`, `bool` | required | the zero value, as in Go | always |
/// | any other | required | an error | always |
///
/// A closing `..` adds the field `extra`, which keeps unknown fields. `#[schema(…)]` takes constraints from
/// [`crate::schema`]. Attributes go in the order doc, `derive`, `kube`, `serde`, `schema`.
macro_rules! objects {
    ($(
        $(#[doc = $doc:literal])+
        $(#[derive($($derive:ident),+)])?
        $(#[kube($($kube:tt)+)])*
        $(#[schema($($constraint:expr),+ $(,)?)])*
        pub struct $name:ident { $($fields:tt)* }
    )+) => {$(
        objects!(@next [
            $(#[doc = $doc])+
            #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            $(#[derive($($derive),+)])?
            $(#[kube($($kube)+)])*
            #[serde(rename_all = "camelCase")]
            $($(#[schemars(transform = $constraint)])+)*
            pub struct $name
        ] [] $($fields)*);
    )+};

    (@next [$($head:tt)+] [$($done:tt)*]) => { $($head)+ { $($done)* } };
    (@next $head:tt [$($done:tt)*] ..) => {
        objects!(@next $head [
            $($done)*
            /// Every other field.
            #[serde(flatten)]
            #[schemars(skip)]
            pub extra: $crate::Extra,
        ]);
    };
    (@next $head:tt [$($done:tt)*]
        $(#[doc = $doc:literal])+
        $(#[serde($($serde:tt)+)])?
        $(#[schema($($constraint:expr),+ $(,)?)])*
        pub $field:ident: $($rest:tt)+
    ) => {
        objects!(@type $head [
            $($done)*
            $(#[doc = $doc])+
            $(#[serde($($serde)+)])?
            $($(#[schemars(transform = $constraint)])+)*
        ] $field $($rest)+);
    };

    (@type $head:tt [$($done:tt)*] $field:ident Option<$t:ty>, $($rest:tt)*) => {
        // Beside a default, `required` only stops the schema from being nullable.
        objects!(@next $head [
            $($done)*
            #[serde(default, skip_serializing_if = "Option::is_none")]
            #[schemars(required)]
            pub $field: Option<$t>,
        ] $($rest)*);
    };
    (@type $head:tt [$($done:tt)*] $field:ident Vec<$t:ty>, $($rest:tt)*) => {
        objects!(@next $head [
            $($done)*
            #[serde(default, deserialize_with = "crate::object::null_as_default")]
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub $field: Vec<$t>,
        ] $($rest)*);
    };
    (@type $head:tt [$($done:tt)*] $field:ident BTreeMap<$k:ty, $v:ty>, $($rest:tt)*) => {
        objects!(@next $head [
            $($done)*
            #[serde(default, deserialize_with = "crate::object::null_as_default")]
            #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
            pub $field: std::collections::BTreeMap<$k, $v>,
        ] $($rest)*);
    };
    (@type $head:tt $done:tt $field:ident String, $($rest:tt)*) => {
        objects!(@zero $head $done $field String, $($rest)*);
    };
    (@type $head:tt $done:tt $field:ident bool, $($rest:tt)*) => {
        objects!(@zero $head $done $field bool, $($rest)*);
    };
    (@type $head:tt [$($done:tt)*] $field:ident $t:ty, $($rest:tt)*) => {
        objects!(@next $head [$($done)* pub $field: $t,] $($rest)*);
    };
    (@zero $head:tt [$($done:tt)*] $field:ident $t:ty, $($rest:tt)*) => {
        objects!(@next $head [
            $($done)*
            #[serde(default, deserialize_with = "crate::object::null_as_default")]
            #[schemars(!default)]
            pub $field: $t,
        ] $($rest)*);
    };
}
