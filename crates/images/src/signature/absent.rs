//! What stands in for OpenPGP in a build without it: nothing is signed, and nothing is verified.

use super::Signature;

const ABSENT: &str = "this Garboard was built without the feature `signatures`; use one that has it";

pub(super) enum Keyring {}

impl Keyring {
    pub fn read(_: &[u8]) -> Result<Self, String> {
        Err(ABSENT.into())
    }

    pub fn check_can_sign(&self) -> Result<(), String> {
        match *self {}
    }

    pub fn open(&self, _: &[u8]) -> Result<Vec<u8>, String> {
        match *self {}
    }
}

pub(super) fn sign(_: Vec<u8>, _: &[u8], _: &str) -> Result<Signature, String> {
    Err(ABSENT.into())
}
