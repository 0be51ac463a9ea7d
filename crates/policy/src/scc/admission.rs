//! What each kind of request demands of an SCC.

use serde_json::Value;

use super::message::Entries;
use super::pod::annotation;
use super::search::{Open, Search};
use super::trial::Trial;
use super::{Admission, Constraints, Operation, RECORDED_SCC, REQUIRED_SCC, Refusal, Request, hint, patch, update};

enum Demand<'a> {
    /// The namespace is exempt, or the change cannot matter.
    Nothing,
    /// A Windows pod: it runs under no SCC, and may not claim to.
    NoRecord,
    /// A pod that began without an SCC: it needs one that would admit it now, but gets nothing from that.
    NoRecordButAdmissible,
    /// A usable SCC whose defaults stay within what is open.
    Scc(Open<'a>),
}

impl<'a> Request<'a> {
    fn old(&self) -> Option<&'a Value> {
        match self.operation {
            Operation::Create => None,
            Operation::Update { old } | Operation::EphemeralContainers { old } => Some(old),
        }
    }

    /// The SCC that the pod's annotation names, if this request put it there.
    fn new_record(&self) -> Option<&'a str> {
        let stored = self.old().and_then(|old| annotation(old, RECORDED_SCC));
        annotation(self.pod, RECORDED_SCC).filter(|name| Some(*name) != stored)
    }

    fn demand(&self) -> Result<Demand<'a>, Refusal> {
        let is_windows = |pod: &Value| pod["spec"]["os"]["name"] == "windows";
        if self.namespace.is_exempt_from_sccs() {
            return Ok(Demand::Nothing);
        }
        if is_windows(self.pod) && self.old().is_none_or(is_windows) {
            return Ok(Demand::NoRecord);
        }
        let Some(old) = self.old() else { return Ok(Demand::Scc(Open::Everything)) };
        if update::is_ignorable(old, self.pod) {
            Ok(Demand::Nothing)
        } else if annotation(old, REQUIRED_SCC) != annotation(self.pod, REQUIRED_SCC) {
            let message = format!("invalid change of required security context constraint annotation: {REQUIRED_SCC}");
            Err(Refusal::new(message, "leave the annotation as it was, or recreate the pod"))
        } else if update::relabels_unadmitted_pod(old, self.pod) {
            Ok(Demand::NoRecordButAdmissible)
        } else if matches!(self.operation, Operation::EphemeralContainers { .. }) {
            Ok(Demand::Scc(Open::new_ephemeral_containers(old)))
        } else {
            Ok(Demand::Scc(Open::Nothing))
        }
    }
}

impl Constraints {
    /// The mutating pass: chooses an SCC, applies its defaults and records it.
    ///
    /// On its own output it chooses the same SCC and changes nothing.
    pub fn admit(&self, request: &Request) -> Result<Admission, Refusal> {
        match request.demand()? {
            Demand::Nothing => return Ok(Admission::default()),
            Demand::NoRecord => {}
            Demand::NoRecordButAdmissible => self.could_create(request)?,
            Demand::Scc(open) => {
                return self.search(request, open, |search| {
                    let (trial, subject_type) = search.first().ok_or_else(|| search.refusal(Entries::aggregate))?;
                    let scc = trial.rules.scc.name.clone();
                    let patch = patch::admitted(request.pod, &trial.defaults, &scc, subject_type);
                    Ok(Admission { scc: Some(scc), patch })
                });
            }
        }
        let patch = request.new_record().map(|_| patch::unrecorded(request.pod));
        Ok(Admission { scc: None, patch: patch.unwrap_or_default() })
    }

    /// The validating pass: the final pod needs a usable SCC that would change nothing, and a true record of it.
    pub fn validate(&self, request: &Request) -> Result<(), Refusal> {
        match request.demand()? {
            Demand::Nothing => return Ok(()),
            Demand::NoRecord => {}
            Demand::NoRecordButAdmissible => self.could_create(request)?,
            Demand::Scc(_) => return self.search(request, Open::Nothing, validate_final_pod),
        }
        request.new_record().map_or(Ok(()), |name| Err(false_record(name)))
    }

    /// Whether the requester may run a command in the stored pod: only if they could have created it.
    pub fn allow_exec(&self, request: &Request) -> Result<(), Refusal> {
        self.allow_connection(request, "exec")
    }

    /// The same decision as [`Self::allow_exec`], with a message that speaks of `attach`.
    pub fn allow_attach(&self, request: &Request) -> Result<(), Refusal> {
        self.allow_connection(request, "attach")
    }

    fn allow_connection(&self, request: &Request, subresource: &str) -> Result<(), Refusal> {
        let as_creation = Request { operation: Operation::Create, ..*request };
        if !matches!(as_creation.demand()?, Demand::Scc(_)) {
            return Ok(());
        }
        self.could_create(request).map_err(|refusal| {
            let name = request.pod["metadata"]["name"].as_str().unwrap_or_default();
            let message = format!(
                "{subresource} operation is not allowed because the pod's security context exceeds your permissions: \
                 pods {name:?} is forbidden: {}",
                refusal.message
            );
            Refusal { message, ..refusal }
        })
    }

    /// Whether a pod that exists already would be admitted as a new one.
    fn could_create(&self, request: &Request) -> Result<(), Refusal> {
        self.search(request, Open::Everything, |search| {
            if search.first().is_some() {
                return Ok(());
            }
            // The pod is past changing, so the hint must not ask for that.
            search.editable = false;
            Err(search.refusal(Entries::aggregate))
        })
    }
}

fn validate_final_pod(search: &mut Search) -> Result<(), Refusal> {
    let request = search.request;
    let recorded = annotation(request.pod, RECORDED_SCC);
    if let Some(required) = search.required.filter(|required| Some(*required) != recorded) {
        let recorded = recorded.unwrap_or_default();
        let message = format!("required scc/{required} does not match the suggested scc/{recorded}");
        return Err(Refusal::new(message, hint::RECREATE));
    }
    let recorded_rules = recorded.and_then(|name| search.prefer(name));
    let (first, _) = search.first().ok_or_else(|| search.refusal(Entries::list))?;

    let Some(recorded) = recorded.filter(|name| *name != first.rules.scc.name) else { return Ok(()) };
    let fits = recorded_rules.filter(|rules| search.passes(&Trial::run(*rules, search.pod)));
    match (request.new_record(), fits) {
        // The API server discards annotations sent to this subresource, so the record stays that of the pod's creation.
        (None, _) if matches!(request.operation, Operation::EphemeralContainers { .. }) => Ok(()),
        // The record is true, though it was somebody else who could use that SCC.
        (None, Some(_)) => Ok(()),
        (Some(_), Some(rules)) => Err(Refusal {
            hint: Some(hint::grant(request, rules.scc)),
            unusable_admitters: vec![recorded.into()],
            ..false_record(recorded)
        }),
        (_, None) => Err(false_record(recorded)),
    }
}

fn false_record(name: &str) -> Refusal {
    let message = format!("annotation {RECORDED_SCC} names {name:?}, which does not admit this pod");
    Refusal::new(message, hint::CHANGED_LATE)
}
