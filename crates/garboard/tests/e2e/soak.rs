//! Seeded faults, one after another, under load. `cargo xtask soak` makes a long run of it.
//!
//! ```text
//! faults ──▶ the cluster ◀── load: writes, pods against a quota, IPsec on and off
//!                 ├──▶ witness: what must hold at every change
//!                 └──▶ settling: what must come true again after each fault
//! ```

mod api;
mod faults;
mod load;
mod scene;
mod settling;
mod witness;

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Instant;

use self::faults::Fault;
use self::load::Load;
use self::scene::Scene;
use self::witness::Witness;
use crate::harness::can_run;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn whatever_fails_the_guarantees_hold_and_the_cluster_settles() {
    if !can_run(&["unshare", "--mount", "true"]) {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let (count, seed) = (setting("GARBOARD_SOAK_FAULTS"), setting("GARBOARD_SOAK_SEED").unwrap_or(1));
    let mut dice = fastrand::Rng::with_seed(seed);
    let faults = count.map_or(Fault::SAMPLE.into(), |count| Vec::from_iter((0..count).map(|_| Fault::pick(&mut dice))));
    let Some(scene) = Scene::new(faults.len()) else { return };
    let (witness, mut load) = (Witness::start(&scene), Load::start(&scene, seed));
    let mut times = BTreeMap::<String, Vec<f32>>::new();
    for (round, fault) in faults.into_iter().enumerate() {
        eprintln!("seed {seed}, fault {round}: {fault:?}");
        let errands = std::thread::scope(|scope| {
            let mut errands = None;
            fault.strike(&scene, &mut dice, || errands = Some(scope.spawn(|| load::give_errands(&scene, round))));
            errands.unwrap().join().unwrap()
        });
        let struck = Instant::now();
        settling::await_settled(&scene, &errands);
        times.entry(format!("{fault:?}")).or_default().push(struck.elapsed().as_secs_f32());
        witness.assert_content();
        load.assert_no_write_is_lost();
    }
    let done = load.finish();
    settling::await_rest(&scene);
    witness.assert_content();

    let mut report = format!("seed {seed}: {done:?}\n{:40} count  seconds to settle: median, most\n", "");
    for (fault, mut times) in times {
        times.sort_by(f32::total_cmp);
        report +=
            &format!("{fault:40} {:5} {:8.1} {:8.1}\n", times.len(), times[times.len() / 2], times[times.len() - 1]);
    }
    if count.is_some() {
        std::io::stderr().write_all(report.as_bytes()).unwrap();
    }
}
