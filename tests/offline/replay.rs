//! Tests files of records as people have them. `tests/fixtures/records-1.jsonl` is from a real run, and is never
//! rewritten.

use celld_testbed::repository;

use crate::support::{Folder, merged, text};

fn saved() -> String {
    std::fs::read_to_string(repository().join("tests/fixtures/records-1.jsonl")).unwrap()
}

/// Returns how many records were replayed. A later built-in may answer otherwise, and must still be asked.
fn replayed(folder: &Folder, bytes: impl AsRef<[u8]>) -> (usize, String) {
    folder.write("records", bytes);
    let run = folder.run("replay records -o json");
    let report = run.json();
    (
        usize::try_from(report["identical"].as_u64().unwrap()).unwrap() + report["different"].as_array().unwrap().len(),
        run.err,
    )
}

#[test]
fn records_of_the_first_format_are_read_however_they_were_saved() {
    let (folder, saved) = (Folder::new(), saved());
    let count = saved.lines().count();
    let logged = |line: &str| {
        format!(
            "{}\n{{\"level\":\"INFO\",\"version\":\"0.1.0\"}}\n",
            serde_json::json!({"level": "INFO", "record": line})
        )
    };
    for bytes in [
        saved.clone().into_bytes(),
        format!("\u{feff}{}\r\n\r\n", saved.replace('\n', "\r\n")).into_bytes(),
        saved.trim_end().into(),
        format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        saved.lines().map(logged).chain(["error: the Lease was lost\n".to_owned()]).collect::<String>().into_bytes(),
    ] {
        assert_eq!(replayed(&folder, bytes), (count, String::new()));
    }
    let (read, warning) = replayed(&folder, &saved[..saved.len() - 200]);
    assert_eq!(
        (read, warning),
        (count - 1, format!("warning: records:{count}: the line is skipped, because it is cut short\n"))
    );
}

#[test]
fn what_is_no_record_is_refused_with_its_line() {
    let (folder, saved) = (Folder::new(), saved());
    folder
        .pipe("replay -", &saved.replacen(r#"{"version":1"#, r#"{"version":2"#, 1)[..saved.find('\n').unwrap()])
        .ends(2, &["-:1", "a later celld-operator"]);
    folder.pipe("replay -", "\nkind: CelldFleet\n").ends(2, &["-:2", "not a record", "explain --export"]);
    folder.pipe("replay -", "").ends(2, &["holds no record"]);
    folder.pipe("replay - --case 99", &saved).ends(2, &["line 99"]);
    folder.write("long", vec![b' '; 17 << 20]);
    folder.run("replay long").ends(2, &["longer than 16 MiB"]);
}

#[test]
fn the_record_in_the_log_of_a_replacement_has_no_setting_variable_or_copy_of_the_spec() {
    let records = saved().lines().map(|line| line.parse().unwrap()).collect::<Vec<serde_json::Value>>();
    let mut record = records.into_iter().find(|record| record["role"] == "healing").unwrap();
    let secrets = serde_json::json!({
        "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hush"}},
        "spec": {"env": [{"name": "CELLD_A", "value": "hush"}], "podAnnotations": {"a": "hush"}},
    });
    let fleet = merged(text(&record["input"]["fleet"]).parse().unwrap(), secrets);
    record["input"]["fleet"] = fleet.to_string().into();
    record["input"]["settings"] = r#"{"token": "hush"}"#.into();
    let record: celld_policy::record::Record = serde_json::from_value(record).unwrap();
    let logged = serde_json::to_string(&record.redacted()).unwrap();
    assert!(logged.contains("CELLD_A") && !logged.contains("hush"), "{logged}");
}
