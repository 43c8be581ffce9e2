//! Tests the disk cache of plugins.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use celld_catalog::source::Cache;
use celld_registry::Sha256;
use celld_sandbox::Bytes;

use crate::support::Folder;

fn cache(folder: &Folder, size: usize) -> Cache {
    Cache { folder: Some(folder.path().to_owned()), size: Bytes(size) }
}

fn name(bytes: &[u8]) -> String {
    format!("sha256-{}", Sha256::of(bytes).hex())
}

#[test]
fn a_torn_or_altered_entry_is_a_miss_until_it_is_written_again() {
    let (folder, bytes) = (Folder::new(), b"a whole component");
    let cache = cache(&folder, 100);
    for damaged in [&bytes[..5], b"", b"a wrong component"] {
        cache.put(bytes);
        assert_eq!(cache.get(Sha256::of(bytes)).unwrap(), bytes);
        folder.write(&name(bytes), damaged);
        assert_eq!(cache.get(Sha256::of(bytes)), None);
    }
}

#[test]
fn the_entry_used_longest_ago_goes_first_and_other_files_stay() {
    let (folder, [a, b, c]) = (Folder::new(), [[1; 40], [2; 40], [3; 40]]);
    let cache = cache(&folder, 100);
    let files =
        [("notes.txt".to_owned(), [0; 40]), ("sha256-x.partial".to_owned(), [0; 40]), (name(&a), a), (name(&b), b)];
    for (second, (name, bytes)) in (0..).zip(files) {
        fs::File::open(folder.write(&name, bytes))
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
            .unwrap();
    }
    cache.get(Sha256::of(&a)).unwrap();
    cache.put(&c);
    cache.put(&[4; 101]);
    let mut left: Vec<_> =
        folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let mut expected = ["notes.txt".to_owned(), name(&a), name(&c)];
    left.sort();
    expected.sort();
    assert_eq!(left, expected);
}
