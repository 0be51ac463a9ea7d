//! The name that a volume and its folder share.

use std::fmt;

/// `pvc-` and a UID. Paths are made from nothing else, so none can lead out of the folder of volumes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name(String);

impl Name {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let groups = name.strip_prefix("pvc-")?.split('-');
        let is_hex = |group: &str| group.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (groups.clone().all(is_hex) && groups.map(str::len).eq([8, 4, 4, 4, 12])).then(|| Self(name.into()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const NAME: &str = "pvc-0123abcd-0000-4000-8000-0123456789ab";

    #[test]
    fn only_pvc_and_a_uid_is_a_name() {
        assert!(Name::parse(NAME).is_some());
        for other in ["", "pvc-", "pvc-1", &NAME[4..], &NAME.replace("0123456789ab", "0/../../../a")] {
            assert_eq!(Name::parse(other), None);
        }
    }
}
