use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

objects! {
    /// One aspect of an object's state.
    pub struct Condition {
        /// The aspect, such as Available.
        #[serde(rename = "type")]
        pub type_: String,
        /// True, False or Unknown.
        pub status: ConditionStatus,
        /// When the status last changed.
        pub last_transition_time: Time,
        /// The cause, as one CamelCase word.
        pub reason: Option<String>,
        /// The cause, for people.
        pub message: Option<String>,
    }
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String")]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not.
    False,
    /// Nobody knows. Operators may store any string, and all others read as this.
    #[default]
    #[serde(other)]
    Unknown,
}
