//! Amounts by name, as in a quota's `hard` and `used`.

use std::collections::BTreeMap;
use std::fmt;

use garboard_api::quantity::Quantity;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as Text;
use serde_json::Value;

/// Amounts by name. A name that is there with zero differs from one that is not.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
// In the order of the names. There is one for each namespace of each quota, and a map would take four times the room.
pub struct Usage(Vec<(String, Quantity)>);

impl Usage {
    /// Leaves out whatever is not a quantity.
    pub(super) fn read<'a>(texts: impl IntoIterator<Item = (&'a String, &'a Text)>) -> Self {
        texts.into_iter().filter_map(|(name, text)| Some((name, text.0.parse().ok()?))).collect()
    }

    /// The resource list of an object. The API server writes strings; a manifest may have numbers.
    pub(super) fn of_json(list: &Value) -> Self {
        let read = |amount: &Value| amount.as_str().map_or_else(|| amount.to_string().parse(), str::parse).ok();
        list.as_object().into_iter().flatten().filter_map(|(name, amount)| Some((name, read(amount)?))).collect()
    }

    pub(super) fn write(&self) -> BTreeMap<String, Text> {
        self.iter().map(|(name, amount)| (name.into(), Text(amount.to_string()))).collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    pub(super) fn get(&self, name: &str) -> Option<Quantity> {
        Some(self.0.get(self.place_of(name).ok()?)?.1)
    }

    fn place_of(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name))
    }

    /// The amount, or zero.
    pub(super) fn amount(&self, name: &str) -> Quantity {
        self.get(name).unwrap_or_default()
    }

    pub(super) fn set(&mut self, name: impl Into<String>, amount: Quantity) {
        let name = name.into();
        match self.place_of(&name) {
            Ok(place) => self.0[place].1 = amount,
            Err(place) => self.0.insert(place, (name, amount)),
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.set(name, self.amount(name) + amount));
    }

    /// Makes each amount at least `other`'s.
    pub(super) fn raise_to(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.set(name, self.amount(name).max(amount)));
    }

    /// The amounts that exceed `other`'s, and by how much.
    pub(super) fn beyond(&self, other: &Self) -> Self {
        let excess = self.iter().map(|(name, amount)| (name, amount - other.amount(name)));
        excess.filter(|(_, excess)| *excess > Quantity::ZERO).collect()
    }

    /// Exactly these names, with zero for those that are missing.
    pub(super) fn only<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        names.into_iter().map(|name| (name, self.amount(name))).collect()
    }
}

impl<N: Into<String>> FromIterator<(N, Quantity)> for Usage {
    fn from_iter<I: IntoIterator<Item = (N, Quantity)>>(amounts: I) -> Self {
        let by_name = BTreeMap::from_iter(amounts.into_iter().map(|(name, amount)| (name.into(), amount)));
        Self(by_name.into_iter().collect())
    }
}

/// As in Kubernetes' refusals: `cpu=1,pods=2`.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|(name, amount)| format!("{name}={amount}")).collect::<Vec<_>>().join(","))
    }
}
