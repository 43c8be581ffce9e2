//! Tests `plugin new` and `plugin refresh` without building the project, which `tests/e2e/authoring.rs` does.

use std::fs;

use celld_catalog::ComponentDigest;
use celld_testbed::repository;
use serde_json::{Value, json};

use crate::support::Folder;

const WIT: &str = "mine/vendor/celld/wit/capacity.wit";

#[test]
fn a_new_project_names_no_path_outside_itself_and_replaces_nothing() {
    let folder = Folder::new();
    folder
        .run("plugin new teams/web/my-policy --role healing")
        .ends(0, &["healing plugin my-policy", "cargo component build"]);
    for entry in
        walkdir::WalkDir::new(folder.path()).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        assert!(
            !fs::read_to_string(entry.path()).unwrap().contains(&format!("{}/", repository().display())),
            "{entry:?}"
        );
    }
    let source = folder.write("teams/web/my-policy/src/lib.rs", "// mine");
    folder.run("plugin new teams/web/my-policy --role render").ends(2, &["is not an empty folder"]);
    assert_eq!(fs::read_to_string(source).unwrap(), "// mine");
    folder.run("plugin test teams/web/my-policy/cases.yaml").ends(2, &["its project has not been built"]);
    for name in ["My_Policy", "9lives", "builtin"] {
        folder.run(&format!("plugin new {name} --role render")).ends(2, &["use lower-case words"]);
    }
    folder.run("plugin new celld-sdk --role render").ends(2, &["choose another name"]);
}

#[test]
fn a_refresh_updates_an_older_copy_and_keeps_an_edit() {
    let folder = Folder::new();
    folder.run("plugin new mine --role capacity").ends(0, &[]);
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let current = read(WIT);
    folder.write(WIT, current.replace('\n', "\r\n"));
    folder.run("plugin refresh mine").ends(0, &["up to date"]);

    // This is the state that an earlier version would have left.
    let mut inventory: Value = serde_json::from_str(&read("mine/vendor/celld/inventory.json")).unwrap();
    for name in ["wit/capacity.wit", "wit/dropped.wit"] {
        inventory[name] = json!(ComponentDigest::of(b"older"));
        folder.write(&format!("mine/vendor/celld/{name}"), "older");
    }
    folder.write("mine/vendor/celld/inventory.json", inventory.to_string());
    folder.write("mine/src/lib.rs", "// mine");
    folder.run("plugin refresh mine").ends(0, &["vendor/celld: 2"]);
    assert!(read(WIT) == current && read("mine/src/lib.rs") == "// mine");
    assert!(!folder.path().join("mine/vendor/celld/wit/dropped.wit").exists());

    folder.write(WIT, "edited");
    folder.run("plugin refresh mine").ends(2, &["wit/capacity.wit", "--force"]);
    assert_eq!(read(WIT), "edited");
    folder.run("plugin refresh mine --force").ends(0, &[]);
    assert_eq!(read(WIT), current);
    folder.run("plugin refresh").ends(2, &["name a folder that `celld-operator plugin new` made"]);
}
