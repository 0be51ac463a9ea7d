//! Capabilities, the feature set and custom gates. `tidy` has checked the names; this checks how they combine.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dns::is_label;
use super::field::{Fault, Field};
use crate::capability;

const CUSTOM: &str = "CustomNoUpgrade";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Written {
    capabilities: Capabilities,
    feature_set: Option<String>,
    feature_gates: Vec<String>,
}

/// The same in install-config and in ClusterVersion's spec.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Capabilities {
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_capability_set: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    additional_enabled_capabilities: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Features {
    pub capabilities: Option<Capabilities>,
    /// Absent for the default set.
    pub feature_set: Option<String>,
    gates: BTreeMap<String, bool>,
}

impl Written {
    pub(super) fn check(self) -> Result<Features, Fault> {
        let feature_set = self.feature_set.filter(|name| name != "Default");
        if !self.feature_gates.is_empty() && feature_set.as_deref() != Some(CUSTOM) {
            return Err(Field::of("featureGates").fault(format!("gates need a custom set; add `featureSet: {CUSTOM}`")));
        }
        self.capabilities.check(feature_set.as_deref())?;
        let capabilities = Some(self.capabilities).filter(|given| *given != Capabilities::default());
        Ok(Features { capabilities, feature_set, gates: gates(&self.feature_gates)? })
    }
}

impl Capabilities {
    /// The rules of ClusterVersion's CRD, which would otherwise refuse the object halfway through a first start.
    fn check(&self, feature_set: Option<&str>) -> Result<(), Fault> {
        let listed = &self.additional_enabled_capabilities;
        let ungated = capability::known(&BTreeSet::new());
        for (index, name) in listed.iter().enumerate() {
            let field = Field::of("capabilities.additionalEnabledCapabilities").index(index);
            if !ungated.contains(name.as_str()) && matches!(feature_set, None | Some("OKD")) {
                let fix = "add `featureSet: TechPreviewNoUpgrade`, or remove it";
                return Err(field.fault(format!("{name} exists only in preview and custom feature sets; {fix}")));
            }
            let needed = match name.as_str() {
                "marketplace" if self.baseline_capability_set.as_deref() == Some("None") => "OperatorLifecycleManager",
                "ClusterAPI" => "CompatibilityRequirements",
                _ => continue,
            };
            if !listed.iter().any(|other| other == needed) {
                return Err(field.fault(format!("{name} requires {needed}; add that to the list")));
            }
        }
        Ok(())
    }
}

fn gates(written: &[String]) -> Result<BTreeMap<String, bool>, Fault> {
    let mut gates = BTreeMap::new();
    for (index, text) in written.iter().enumerate() {
        let field = Field::of("featureGates").index(index);
        let (name, enabled) = gate(text).ok_or_else(|| field.fault("not a gate; write Name=true or Name=false"))?;
        if gates.insert(name.to_owned(), enabled) == Some(!enabled) {
            return Err(field.fault(format!("{name} is both enabled and disabled; remove one")));
        }
    }
    Ok(gates)
}

fn gate(text: &str) -> Option<(&str, bool)> {
    let (name, state) = text.split_once('=')?;
    let enabled = match state.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => true,
        "false" | "f" | "0" => false,
        _ => return None,
    };
    name.trim().split('.').all(is_label).then_some((name.trim(), enabled))
}

impl Features {
    pub(super) fn enables(&self, name: &str) -> bool {
        self.capabilities.as_ref().is_none_or(|given| {
            let baseline = capability::baseline(given.baseline_capability_set.as_deref().unwrap_or("vCurrent"));
            baseline.is_ok_and(|baseline| baseline.contains(name))
                || given.additional_enabled_capabilities.iter().any(|listed| listed == name)
        })
    }

    pub(super) fn feature_gate_spec(&self) -> Value {
        let gates = |wanted: bool| -> Vec<_> { self.gates.keys().filter(|name| self.gates[*name] == wanted).collect() };
        let custom = json!({"enabled": gates(true), "disabled": gates(false)});
        json!({"featureSet": self.feature_set, "customNoUpgrade": (!self.gates.is_empty()).then_some(custom)})
    }
}
