//! Why a request fails, as the Status that clients expect.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};

use super::GROUP;

/// A Status of failure.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(pub Box<Status>);

/// A field that cannot be as it is.
pub(super) struct Fault {
    pub field: String,
    pub value: String,
    pub why: &'static str,
}

impl Refusal {
    /// With this HTTP status and one of Kubernetes' reasons.
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        let [status, reason, message] = ["Failure".into(), reason.into(), message.into()].map(Some);
        Self(Box::new(Status { code: Some(code.into()), status, reason, message, ..Status::default() }))
    }

    /// The request cannot be understood.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "BadRequest", message)
    }

    /// The caller may not do this to the `resource` of that name.
    pub fn forbidden(resource: &str, name: &str, why: &str) -> Self {
        Self::new(403, "Forbidden", format!("{resource}.{GROUP} {name:?} is forbidden: {why}")).about(resource, name)
    }

    /// The caller may not request projects.
    pub fn no_self_provisioning() -> Self {
        Self::new(403, "Forbidden", "You may not request a new project via this API.").about("projectrequest", "")
    }

    /// There is no such project.
    pub fn not_found(name: &str) -> Self {
        Self::new(404, "NotFound", format!("projects.{GROUP} {name:?} not found")).about("projects", name)
    }

    /// The name is taken.
    pub fn already_exists(name: &str) -> Self {
        Self::new(409, "AlreadyExists", format!("project.{GROUP} {name:?} already exists")).about("project", name)
    }

    /// The caller's copy is out of date.
    pub fn conflict(name: &str) -> Self {
        let why = "the object has been modified; please apply your changes to the latest version and try again";
        Self::new(409, "Conflict", format!("Operation cannot be fulfilled on projects.{GROUP} {name:?}: {why}"))
            .about("projects", name)
    }

    /// Refuses an object if it has any fault.
    pub(super) fn unless_faultless(kind: &str, name: &str, faults: Vec<Fault>) -> Result<(), Self> {
        let explain = |fault: &Fault| format!("Invalid value: {:?}: {}", fault.value, fault.why);
        let lines: Vec<_> = faults.iter().map(|fault| format!("{}: {}", fault.field, explain(fault))).collect();
        let summary = match &lines[..] {
            [] => return Ok(()),
            [line] => line.clone(),
            lines => format!("[{}]", lines.join(", ")),
        };
        let cause = |fault: Fault| StatusCause {
            reason: Some("FieldValueInvalid".into()),
            message: Some(explain(&fault)),
            field: Some(fault.field),
        };
        let mut refusal =
            Self::new(422, "Invalid", format!("{kind}.{GROUP} {name:?} is invalid: {summary}")).about(kind, name);
        refusal.0.details.get_or_insert_default().causes = Some(faults.into_iter().map(cause).collect());
        Err(refusal)
    }

    /// The HTTP status.
    pub fn code(&self) -> u16 {
        self.0.code.and_then(|code| code.try_into().ok()).unwrap_or(500)
    }

    fn about(mut self, kind: &str, name: &str) -> Self {
        let [group, kind, name] = [GROUP, kind, name].map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()));
        self.0.details = Some(StatusDetails { group, kind, name, ..StatusDetails::default() });
        self
    }
}
