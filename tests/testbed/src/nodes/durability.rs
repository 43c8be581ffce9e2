//! Simulates where celld keeps writes, and when it acknowledges them.
//!
//! | Event | Effect |
//! |---|---|
//! | A write under `fleet` durability | It goes to the disks of the member and of up to two followers, and is acknowledged |
//! | A write under `bucket` durability, or with no follower | It is acknowledged only once the bucket has it |
//! | [`UPLOAD_LAG`] passes | Any running member that has the write on its disk uploads it |
//! | A clean stop | The member uploads all that its disk has |
//! | A crash or a kill | Nothing is uploaded |
//! | The bucket is down | Nothing is uploaded, and after [`LEASE`] every member exits |

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

/// celld's own default for how long a write may stay on disks alone.
const UPLOAD_LAG: Duration = Duration::from_secs(2);
/// How long a member runs without reaching the bucket. celld's lease is ten seconds; tests cannot wait that long.
const LEASE: Duration = Duration::from_secs(2);
const REAL_LEASE: Duration = Duration::from_secs(10);
const FOLLOWERS: usize = 2;

/// A running celld process.
#[derive(Clone, Debug)]
pub struct Process {
    /// The UID of the process's fleet.
    pub fleet: String,
    /// The value of the process's `CELLD_BUCKET`.
    pub bucket: String,
    /// True if the process's `CELLD_DURABILITY` is `fleet`.
    pub uses_followers: bool,
    /// The name of the PersistentVolume or, for a temporary disk, the UID of the Pod.
    pub disk: String,
    /// The tag of the process's image, if it has one. Processes with different tags must not overlap.
    pub version: Option<String>,
    /// True if the process accepts writes.
    pub is_serving: bool,
}

/// An acknowledged write that the bucket does not have.
#[derive(Clone, Debug)]
pub struct PendingWrite {
    /// The disks that the write went to. Some may have been deleted since.
    pub disks: Vec<String>,
    at: Instant,
}

/// What has been written to one bucket.
#[derive(Clone, Debug, Default)]
pub struct Bucket {
    /// How many writes have been acknowledged.
    pub acknowledged: u64,
    /// The acknowledged writes that are on disks alone.
    pub pending: Vec<PendingWrite>,
    /// True if members of two fleets have run on the bucket at once.
    pub was_shared: bool,
    /// True if a member has run while another version of celld ran or still had a lease.
    pub had_mixed_versions: bool,
    /// When each version of celld was last seen running.
    versions: HashMap<String, Instant>,
    down_since: Option<Instant>,
}

/// The buckets, disks and processes of a whole cluster.
#[derive(Default)]
pub struct Storage {
    /// The running processes, by the UID of their Pod.
    processes: BTreeMap<String, Process>,
    /// The buckets, by the value of `CELLD_BUCKET`.
    buckets: HashMap<String, Bucket>,
    /// The disks that celld has run on. A disk that is not here is fresh.
    used_disks: HashSet<String>,
    /// The PersistentVolumes that no longer exist.
    pub deleted_disks: HashSet<String>,
}

impl Storage {
    /// Records that a Pod's celld runs.
    pub fn run(&mut self, pod_uid: &str, process: Process) {
        let is_rival = |other: &Process| other.bucket == process.bucket && other.fleet != process.fleet;
        // It is enough to look for a rival when a process starts.
        let is_shared = !self.processes.contains_key(pod_uid) && self.processes.values().any(is_rival);
        self.bucket(&process.bucket).was_shared |= is_shared;
        if let Some(version) = &process.version {
            let bucket = self.bucket(&process.bucket);
            let has_lease = |(other, seen): (&String, &Instant)| other != version && seen.elapsed() < REAL_LEASE;
            bucket.had_mixed_versions |= bucket.versions.iter().any(has_lease);
            bucket.versions.insert(version.clone(), Instant::now());
        }
        self.processes.insert(pod_uid.to_owned(), process);
    }

    /// Ends a Pod's celld with no chance to upload.
    pub fn kill(&mut self, pod_uid: &str) {
        if let Some(process) = self.processes.remove(pod_uid) {
            self.used_disks.insert(process.disk);
        }
    }

    /// Stops a Pod's celld, and returns whether it could upload what its disk has.
    pub fn stop(&mut self, pod_uid: &str) -> bool {
        let Some(process) = self.processes.get(pod_uid).cloned() else { return false };
        self.kill(pod_uid);
        let bucket = self.bucket(&process.bucket);
        if bucket.down_since.is_some() {
            return false;
        }
        bucket.pending.retain(|write| !write.disks.contains(&process.disk));
        true
    }

    /// Sends one write to a member that serves this bucket, each member in turn. Returns true if the write is
    /// acknowledged.
    pub fn write(&mut self, name: &str) -> bool {
        let bucket = self.buckets.entry(name.to_owned()).or_default();
        let mut members: Vec<_> = self.processes.values().filter(|it| it.bucket == name && it.is_serving).collect();
        if members.is_empty() {
            return false;
        }
        let first = usize::try_from(bucket.acknowledged).unwrap_or_default() % members.len();
        members.rotate_left(first);
        if members[0].uses_followers && members.len() > 1 {
            let disks = members.iter().take(1 + FOLLOWERS).map(|member| member.disk.clone()).collect();
            bucket.pending.push(PendingWrite { disks, at: Instant::now() });
        } else if bucket.down_since.is_some() {
            return false;
        }
        bucket.acknowledged += 1;
        true
    }

    /// Lets every running member upload the writes on its disk that are old enough.
    pub fn upload(&mut self) {
        for process in self.processes.values() {
            let bucket = self.buckets.get_mut(&process.bucket).filter(|bucket| bucket.down_since.is_none());
            if let Some(bucket) = bucket {
                bucket.pending.retain(|write| write.at.elapsed() < UPLOAD_LAG || !write.disks.contains(&process.disk));
            }
        }
    }

    pub fn set_bucket_down(&mut self, name: &str, is_down: bool) {
        self.bucket(name).down_since = is_down.then(Instant::now);
    }

    /// Returns true if the bucket has been down for so long that its members have lost their leases.
    pub fn has_lost_leases(&self, name: &str) -> bool {
        self.buckets.get(name).and_then(|bucket| bucket.down_since).is_some_and(|since| since.elapsed() >= LEASE)
    }

    /// Returns true if an earlier run of celld has left data on this disk.
    pub fn has_data(&self, disk: &str) -> bool {
        self.used_disks.contains(disk)
    }

    pub fn bucket(&mut self, name: &str) -> &mut Bucket {
        self.buckets.entry(name.to_owned()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fleet(members: usize, uses_followers: bool) -> Storage {
        let mut storage = Storage::default();
        for name in (0..members).map(|ordinal| ordinal.to_string()) {
            let process = Process {
                fleet: "a".into(),
                bucket: "b".into(),
                uses_followers,
                disk: name.clone(),
                version: None,
                is_serving: true,
            };
            storage.run(&name, process);
        }
        storage
    }

    #[test]
    fn a_write_is_acknowledged_from_followers_or_from_the_bucket() {
        // The inputs of a case are the number of members, whether they use followers and whether the bucket is down.
        // The expected results are whether the write is acknowledged, and how many disks have a copy.
        let cases = [
            (5, true, false, true, 3),
            (2, true, true, true, 2),
            (1, true, false, true, 0),
            (1, true, true, false, 0),
            (3, false, false, true, 0),
            (3, false, true, false, 0),
            (0, true, false, false, 0),
        ];
        for (members, uses_followers, is_down, is_acknowledged, copies) in cases {
            let mut storage = fleet(members, uses_followers);
            storage.set_bucket_down("b", is_down);
            assert_eq!(storage.write("b"), is_acknowledged);
            assert_eq!(storage.bucket("b").pending.first().map_or(0, |write| write.disks.len()), copies);
        }
    }

    #[test]
    fn only_the_lag_or_a_clean_stop_uploads_and_only_to_a_bucket_that_is_up() {
        let mut storage = fleet(3, true);
        storage.write("b");
        storage.upload();
        storage.kill("0");
        storage.set_bucket_down("b", true);
        assert!(!storage.stop("1"));
        storage.bucket("b").pending[0].at -= UPLOAD_LAG;
        storage.upload();
        assert_eq!(storage.bucket("b").pending.len(), 1);
        storage.set_bucket_down("b", false);
        storage.upload();
        assert!(storage.bucket("b").pending.is_empty());

        let mut storage = fleet(3, true);
        storage.write("b");
        assert!(storage.stop("1") && storage.bucket("b").pending.is_empty());
        assert!(storage.has_data("1") && !storage.has_data("fresh"));
    }
}
