//! Feeds arbitrary bytes to the code that reads outside input. That code must not panic, and whatever it accepts must
//! satisfy its invariants.

mod answers;

use std::{path::PathBuf, sync::LazyLock};

use celld_api::{CelldFleet, CelldPreview, crd};
use celld_catalog::config::ConfigText;
use celld_manifest::Document;
use celld_model::samples::MemberState;
use celld_policy::record::Record;
use celld_registry::{Manifest, Reference};
use celld_schema::Definition;
use celld_simulate::{ReadOptions, Trace};
use jiff::Timestamp;

/// A fuzz target, which checks one input.
pub type Target = fn(&[u8]);

/// The fuzz targets, each with the name of its folder in `corpus/`.
pub const TARGETS: [(&str, Target); 7] = [
    ("state", state),
    ("configuration", configuration),
    ("manifests", manifests),
    ("oci", oci),
    ("traces", traces),
    ("records", records),
    ("answers", answers::check_with_guard),
];

fn state(bytes: &[u8]) {
    let runtime = MemberState::read(bytes, Timestamp::UNIX_EPOCH).ok().and_then(|state| state.runtime.ok());
    assert!(runtime.is_none_or(|runtime| runtime.state.len() < 256 << 10), "what is kept has no bound");
}

fn configuration(bytes: &[u8]) {
    // A configuration names files to read. These must stay within a folder that does not exist, so no path may begin
    // with a slash or go up.
    let confine = |text: String| {
        let mut confined = String::new();
        for character in text.replace("..", "__").replace('\\', "_").chars() {
            let is_inside = confined.trim_end_matches([':', '/']).ends_with(|last: char| last.is_ascii_alphanumeric());
            confined.push(if character == '/' && !is_inside { '_' } else { character });
        }
        confined
    };
    let text = celld_manifest::read_text(bytes).ok().map(confine);
    let _ = text.map(|text| ConfigText { origin: String::new(), folder: PathBuf::from("/nonexistent"), text }.parse());
}

fn manifests(bytes: &[u8]) {
    static SCHEMAS: LazyLock<[serde_json::Value; 2]> =
        LazyLock::new(|| [crd::schema::<CelldFleet>(), crd::schema::<CelldPreview>()]);
    thread_local! {
        static DEFINITIONS: std::cell::RefCell<[Definition; 2]> = SCHEMAS.clone().map(Definition::new).into();
    }
    for document in celld_manifest::read(bytes).into_iter().flatten().flat_map(Document::into_objects).take(4) {
        let is_preview = document.value["kind"] == "CelldPreview";
        let admitted =
            DEFINITIONS.with_borrow_mut(|all| all[usize::from(is_preview)].admit(document.value.clone(), None));
        assert!(admitted.faults.iter().all(|fault| document.line(&fault.field) <= bytes.len() as u64 + 1));
        let is_readable = is_preview || serde_json::from_value::<CelldFleet>(admitted.object).is_ok();
        assert!(is_readable || !admitted.faults.is_empty(), "a fleet with no fault cannot be decoded");
    }
}

fn oci(bytes: &[u8]) {
    let _ = Manifest::parse(bytes).map(|manifest| manifest.component().map(drop));
    if let Ok(reference) = String::from_utf8_lossy(bytes).parse::<Reference>() {
        assert_eq!(
            reference.to_string().parse::<Reference>().ok().map(|again| again.to_string()),
            Some(reference.to_string())
        );
    }
}

fn traces(bytes: &[u8]) {
    let _ = Trace::read(bytes, ReadOptions { signals: &["lag"], columns: &[], max_plausible_memory_mib: 102_400 });
}

fn records(bytes: &[u8]) {
    if let Ok(Some(record)) = Record::read(bytes) {
        assert_eq!(Record::read(record.line().as_bytes()).ok().flatten().as_ref(), Some(&record));
        celld_kit::cases::from_record(&record.redacted());
    }
}
