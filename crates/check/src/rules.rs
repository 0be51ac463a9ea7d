//! The rules, a family to a module.

pub mod capabilities;
mod certificates;
mod drains;
pub mod hosted;
mod images;
mod ipsec;
mod namespaces;
pub mod network;
mod operators;
mod pools;
mod quotas;
mod updates;
mod webhooks;
mod workloads;

use crate::examination::Examination;
use crate::state::Fleet;
use crate::{State, Workload};

pub fn apply(examination: &mut Examination) -> (Vec<Workload>, Option<State>) {
    let disabled = capabilities::check(examination);
    certificates::check(examination, disabled.as_ref());
    namespaces::check(examination);
    quotas::check(examination);
    webhooks::check(examination);
    operators::check(examination);
    network::check(examination);

    // One pass, so that each workload is read once.
    let (mut admission, mut images) = (workloads::Admission::new(examination), images::Images::new(examination));
    let mut planes = hosted::Planes::default();
    for maker in examination.inventory.makers() {
        admission.check(examination, &maker);
        images.check(examination, &maker);
        planes.check(examination, &maker);
    }
    images.finish(examination);
    planes.finish(examination);

    let fleet = Fleet::of(examination);
    pools::check(examination, &fleet);
    ipsec::check(examination, &fleet);
    let blocked = drains::check(examination, &fleet);
    updates::check(examination, &fleet, blocked);
    (admission.finish(examination), State::of(examination.inventory, &fleet))
}
