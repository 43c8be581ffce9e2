//! Neither a fleet that cannot be read nor a plugin that misbehaves delays the other fleets.

use std::time::{Duration, Instant};

use celld_testbed::{Cluster, Operator};
use serde_json::json;

use crate::{
    clusters::{eventually, start_operator},
    fleet::{FLEETS, Fleet},
    support::{self, Folder, assert_has, merged},
};

/// Returns the median time from an edit to the status that answers it.
fn reaction_time(fleet: &Fleet) -> Duration {
    let mut times: Vec<_> = (0..21)
        .map(|round| {
            let start = Instant::now();
            fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": round % 2 == 0}}));
            while Some(fleet.get()).is_some_and(|it| it["status"]["observedGeneration"] != it["metadata"]["generation"])
            {
                assert!(start.elapsed() < Duration::from_mins(3));
                std::thread::sleep(Duration::from_millis(10));
            }
            start.elapsed()
        })
        .collect();
    fleet.edit(json!({"maintenance": null}));
    times.sort();
    times[times.len() / 2]
}

fn peak_mib(operator: &Operator) -> u64 {
    let status = operator.proc("status").unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
        .unwrap()
        >> 10
}

#[test]
fn an_unreadable_fleet_and_ten_with_hostile_plugins_delay_no_other_fleet() {
    let (cluster, folder) = (Cluster::from_pool().unwrap(), Folder::new());
    let api = cluster.fleet_namespace("fleets").unwrap();
    let kinds = [
        ("spins", json!({"spin": -1})),
        ("hoards", json!({"allocateMib": 4096})),
        ("panics", json!({"panic": "no luck"})),
    ];
    let plugins: serde_json::Value = kinds
        .iter()
        .map(|(name, settings)| (*name, json!({"file": "configurable.wasm", "settings": settings})))
        .collect();
    let bindings =
        kinds.each_ref().map(|(name, _)| json!({"match": {"labels": {"hostile": "yes"}}, "validation": [name]}));
    let config = folder.configure(&json!({"plugins": plugins, "bindings": bindings}));
    let unreadable = Fleet::create(&api, "unreadable", json!({}));
    let store = |profile: &str| {
        cluster.edit_stored(FLEETS, "fleets", "unreadable", |it| it["spec"]["profile"] = profile.into()).unwrap();
    };
    store("Unheard-of");
    let operator = start_operator(&cluster, &["--config", config.to_str().unwrap(), "--memory-limit=256Mi"]);
    let healthy = Fleet::running(&api, "healthy", json!({}));
    assert_has(&operator.log(), &["does not fit the CRD", "unreadable"]);
    store("Bucket");
    unreadable.settled();

    let before = reaction_time(&healthy);
    let hostile = |index| {
        let manifest = support::fleet("fleets", &format!("hostile{index}"), json!({}));
        Fleet::from_manifest(&api, &merged(manifest, json!({"metadata": {"labels": {"hostile": "yes"}}})))
    };
    let hostile: Vec<_> = (0..10).map(hostile).collect();
    let during = reaction_time(&healthy);
    for fleet in &hostile {
        assert_has(
            &fleet.status_where("its failures", |_| true).to_string(),
            &["fuel limit", "memory limit", "no luck"],
        );
    }
    println!("median reaction {before:.0?} before and {during:.0?} during; peak memory {} MiB", peak_mib(&operator));
    // Other tests share the processor, so one pair of medians proves little, and a few are allowed.
    eventually("a reaction as fast as before", || {
        for fleet in &hostile {
            fleet.patch_metadata(json!({"annotations": {"poke": jiff::Timestamp::now()}}));
        }
        let during = reaction_time(&healthy);
        anyhow::ensure!(during <= 2 * before + Duration::from_millis(50), "{during:?}, and {before:?} before");
        Ok(())
    });
    assert!(peak_mib(&operator) < 256);
}
