//! The query and the body of a request.

use axum::body::{Body, to_bytes};
use axum::extract::Query;
use axum::http::Uri;
use garboard_api::yaml;
use garboard_policy::project::Refusal;
use serde::Deserialize;
use serde_json::Value;

/// Four times what all of a namespace's annotations may hold.
const BODY_LIMIT: usize = 1 << 20;

pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Options {
    pub label_selector: String,
    pub field_selector: String,
    pub resource_version: String,
    pub timeout_seconds: Option<u32>,
    pub include_object: String,
    send_initial_events: Option<String>,
    dry_run: Option<String>,
    watch: Option<String>,
}

impl Options {
    pub(super) fn read(uri: &Uri) -> Result<Self, Refusal> {
        let Query(options) =
            Query::<Self>::try_from_uri(uri).map_err(|error| Refusal::bad_request(error.body_text()))?;
        match options.dry_run.as_deref() {
            None | Some("All") => Ok(options),
            Some(other) => Err(Refusal::bad_request(format!("dryRun can only be \"All\", not {other:?}"))),
        }
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.dry_run.is_some()
    }

    pub(super) fn is_watch(&self) -> bool {
        self.watch.as_deref().is_some_and(is_true)
    }

    /// Nothing if the caller has not said, which is not the same as no.
    pub(super) fn wants_initial_events(&self) -> Option<bool> {
        self.send_initial_events.as_deref().map(is_true)
    }
}

fn is_true(value: &str) -> bool {
    value != "0" && !value.eq_ignore_ascii_case("false")
}

/// The body, which is null if there is none.
pub(super) async fn read_body(media_type: &str, body: Body) -> Result<Value, Refusal> {
    let too_large =
        |_| Refusal::new(413, "RequestEntityTooLarge", format!("a body may have {BODY_LIMIT} bytes at most"));
    let bytes = to_bytes(body, BODY_LIMIT).await.map_err(too_large)?;
    let read = match media_type {
        _ if bytes.is_empty() => Ok(Value::Null),
        "application/yaml" | APPLY_PATCH => yaml::read(&bytes)
            .map(|documents| documents.into_iter().next().map(|document| document.value).unwrap_or_default())
            .map_err(|error| error.to_string()),
        _ if media_type.is_empty() || media_type.ends_with("json") => {
            serde_json::from_slice(&bytes).map_err(|error| error.to_string())
        }
        _ => return Err(unsupported(media_type)),
    };
    read.map_err(|cause| Refusal::bad_request(format!("cannot read the body: {cause}")))
}

pub(super) fn unsupported(media_type: &str) -> Refusal {
    Refusal::new(415, "UnsupportedMediaType", format!("a body of type {media_type:?} is not understood here"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_on_unless_it_is_false_or_zero() {
        let read = |query: &str| Options::read(&format!("/?watch=1{query}").parse().unwrap()).unwrap();
        let said =
            ["True", "1", "False", "0"].map(|it| read(&format!("&sendInitialEvents={it}")).wants_initial_events());
        assert_eq!(said, [true, true, false, false].map(Some));
        assert_eq!(read("").wants_initial_events(), None);
    }
}
