//! Table tests of the planners for fleets and previews. The plugins are the real built-ins, and [`Scenario`] stands in for the cluster.

mod deletion;
mod expansion;
mod full_stop;
mod healing;
mod idle;
mod objects;
mod plugin_faults;
mod plugins;
mod preflight;
mod preview;
mod preview_pool;
mod preview_scenario;
mod reservation;
mod roll;
mod rollout;
mod rollout_schedule;
mod scale;
mod scenario;
mod spec;
mod unready;

pub use self::plugins::BUILT_INS;
use self::scenario::Scenario;

/// A name, what happens to a fleet of three Ready members, the writes of the next reconcile, and words of its status message.
type Row = (&'static str, fn(&mut Scenario), &'static [&'static str], &'static str);

#[track_caller]
fn check(rows: &[Row]) {
    let mut failures = Vec::new();
    for (name, arrange, expected, words) in rows {
        let mut scenario = Scenario::running();
        arrange(&mut scenario);
        let writes = scenario.reconcile();
        if writes != *expected || !scenario.message().contains(words) {
            failures.push(format!("{name}: {writes:?}; {}", scenario.message()));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
