//! Checks the manual's links, commands, manifests and configurations. End-to-end tests run the commands of the
//! getting-started page and of the tutorial.

use std::{collections::BTreeSet, fs, path::Path};

use celld_catalog::config::Config;
use celld_testbed::repository;
use k8s_openapi::api::{autoscaling::v2::HorizontalPodAutoscaler, rbac::v1::Role};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{
    Folder, fleet, items,
    manual::{code_blocks, read},
    merged, rendered, text, yaml,
};

/// Returns the path of each file in these folders, relative to the repository.
fn files_in(folders: &[&str]) -> Vec<String> {
    let entries = folders.iter().flat_map(|folder| WalkDir::new(repository().join(folder)).sort_by_file_name());
    let files = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(repository()).unwrap().display().to_string()).collect()
}

fn pages() -> Vec<String> {
    let files = files_in(&["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs"]);
    files.into_iter().filter(|file| is_markdown(Path::new(file))).collect()
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "md")
}

fn links(markdown: &str) -> Vec<String> {
    let destinations = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    destinations.filter(|destination| !destination.starts_with("https://")).collect()
}

/// Returns the anchor that GitHub gives each heading.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut words = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let kept = words.replace(|letter: char| !letter.is_alphanumeric() && !" -_".contains(letter), "");
                anchors.push(kept.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&read(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let source = repository().join(&page);
            let target = if file.is_empty() { source } else { source.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|found| found == anchor);
            if !target.exists() || (!anchor.is_empty() && !has_anchor()) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let listed: BTreeSet<_> = links(&read("README.md")).into_iter().collect();
    let missing: Vec<_> = pages().into_iter().filter(|page| page != "README.md" && !listed.contains(page)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let mut named = BTreeSet::new();
    for file in files_in(&["charts", "examples", "host", "plugins", "scripts", "tools", "wit"]) {
        let content = fs::read_to_string(repository().join(file)).unwrap();
        let words = content.split(|letter: char| !letter.is_alphanumeric() && !"/.-".contains(letter));
        let paths = words.map(|word| word.trim_end_matches('.')).filter(|word| word.starts_with("docs/"));
        named.extend(paths.filter(|path| is_markdown(Path::new(path))).map(str::to_owned));
    }
    assert!(named.contains("docs/runbook.md"));
    named.retain(|page| !repository().join(page).exists());
    assert!(named.is_empty(), "{named:#?}");
}

#[test]
fn the_program_knows_every_command_and_flag_in_the_examples() {
    let mut commands = BTreeSet::new();
    for page in pages() {
        let markdown = read(&page);
        let blocks = [code_blocks(&markdown, "sh"), code_blocks(&markdown, "console")].concat().concat();
        for line in blocks.replace("\\\n", " ").replace("$REGISTRY/", "example.com/").replace('"', "").lines() {
            let stages = line.split(['#', '>']).next().unwrap().split('|');
            let arguments =
                stages.filter_map(|stage| stage.trim_start_matches(['$', ' ']).strip_prefix("celld-operator "));
            commands.extend(arguments.map(str::to_owned));
        }
    }
    assert!(commands.len() > 30, "{commands:#?}");
    let folder = Folder::new();
    for command in commands {
        // The helper splits a line at every space, so a quoted argument becomes one word first.
        let pieces = command.split('\'').enumerate();
        let command: String =
            pieces.map(|(index, piece)| piece.replace(' ', if index % 2 == 1 { "_" } else { " " })).collect();
        folder.run(&format!("{command} --help")).ends(0, &["Usage:"]);
    }
}

#[test]
fn the_simulation_prints_what_its_page_shows() {
    let example = code_blocks(&read("docs/simulate.md"), "console").remove(0);
    let (command, shown) = example.strip_prefix("$ celld-operator ").unwrap().split_once('\n').unwrap();
    let folder = Folder::new();
    std::os::unix::fs::symlink(repository().join("examples"), folder.path().join("examples")).unwrap();
    assert_eq!(folder.run(command).ends(0, &[]).out, shown);
}

#[test]
fn every_manifest_and_configuration_is_valid() {
    let mut count = 0;
    for page in pages() {
        for block in code_blocks(&read(&page), "yaml") {
            // The test's output is shown only if the test fails, and then ends with the faulty block.
            println!("{page}:\n{block}");
            check_block(&block);
            count += 1;
        }
    }
    assert!(count > 25);
}

/// Checks a YAML block as what its first line says it is.
fn check_block(block: &str) {
    let pool = || {
        let routing = "{baseDomain: example.com, source: {cidrs: [10.0.0.0/24]}, gateway: {name: edge}}";
        let spec = fleet("fleets", "previews", json!({}))["spec"].take();
        let pool = json!({"runtimeImage": spec["runtimeImage"], "serviceAccountName": "celld", "storage": spec["storage"], "routing": yaml(routing)});
        fleet("fleets", "shop", json!({"previews": pool}))
    };
    match block.lines().next().unwrap() {
        "# Chart values" => {
            let objects = rendered(yaml(block));
            let holder = objects.iter().find(|object| object["data"]["config.yaml"].is_string()).unwrap();
            check_configuration(text(&holder["data"]["config.yaml"]));
        }
        "# Configuration" => {
            check_configuration(block);
            // `plan` does not load shadow plugins, so they are also checked as active plugins.
            let config = yaml(block);
            for shadow in items(&config["bindings"]).iter().filter_map(|binding| binding.get("shadow")) {
                check_configuration(&json!({"plugins": config["plugins"], "bindings": [shadow]}).to_string());
            }
            rendered(json!({"policies": yaml(block)}));
        }
        "# Part of a CelldFleet" => {
            let base = fleet("fleets", "shop", json!({"placement": null}));
            check_objects(&[merged(base, yaml(block))]);
        }
        "# Part of a CelldFleet with a pool" => check_objects(&[merged(pool(), yaml(block))]),
        "# Part of a CelldPreview" => {
            let preview = json!({
                "apiVersion": celld_api::API_VERSION, "kind": "CelldPreview", "metadata": {"name": "branch", "namespace": "fleets"},
                "spec": {"fleetRef": {"name": "shop"}, "source": "branch"},
            });
            check_objects(&[pool(), merged(preview, yaml(block))]);
        }
        "# cases.yaml" => {
            let folder = Folder::new();
            folder.write("cases.yaml", block);
            folder.run("plugin test cases.yaml").ends(0, &["passed, 0 failed"]);
        }
        _ => {
            let documents = celld_manifest::read(block.as_bytes()).unwrap();
            let objects: Vec<_> = documents.into_iter().map(|document| document.value).collect();
            match text(&objects[0]["kind"]) {
                "HorizontalPodAutoscaler" => check_fields::<HorizontalPodAutoscaler>(&objects[0]),
                "Role" => check_fields::<Role>(&objects[0]),
                kind if kind.starts_with("Celld") => check_objects(&objects),
                _ => panic!(
                    "make this block a whole object, or start it with one of the comments that this function knows"
                ),
            }
        }
    }
}

fn check_objects(objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let report = Folder::new().pipe("validate -f - -o json", &list.to_string()).ends(0, &[]).json();
    assert_eq!((&report["objects"], &report["findings"]), (&json!(objects.len()), &json!([])));
}

/// Checks that Kubernetes' own type keeps every field of the object.
fn check_fields<K: DeserializeOwned + Serialize>(object: &Value) {
    assert_eq!(&json!(serde_json::from_value::<K>(object.clone()).unwrap()), object);
}

/// Checks a configuration. If all of its plugins are in the program, it also loads them and renders a fleet.
fn check_configuration(configuration: &str) {
    let folder = Folder::new();
    let config = Config::read(&folder.write("config.yaml", configuration)).unwrap();
    if config.plugins.values().all(|plugin| plugin.builtin.is_some()) {
        folder.write("old.yaml", "{}");
        folder.write("objects/fleet.json", fleet("fleets", "shop", json!({})).to_string());
        folder.write("objects/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: fleets}}");
        folder.run("plan --config config.yaml --old-config old.yaml -f objects").ends(0, &["With problems: 0"]);
    }
}
