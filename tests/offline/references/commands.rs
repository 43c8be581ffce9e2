//! Generates the command reference from the program's help.

use std::fmt::Write;

use crate::{generated::assert_current, support::Folder};

/// Checks that a command's help has an example of that command, and that the program knows the example's flags.
fn check_examples(folder: &Folder, command: &str, help: &[&str]) {
    let section = help.iter().skip_while(|line| !line.starts_with("Example")).take_while(|line| !line.is_empty());
    let examples: Vec<_> = section.filter_map(|line| line.split_once("celld-operator")).map(|(_, rest)| rest).collect();
    assert!(examples.iter().any(|example| example.starts_with(command)), "{command} has no example");
    for example in examples {
        folder.run(&format!("{} --help", example.split(['|', '>']).next().unwrap())).ends(0, &["Usage:"]);
    }
}

fn add_help(folder: &Folder, command: &str, page: &mut String) {
    let help = folder.run_with(&[("COLUMNS", "120")], format!("{command} --help").trim(), "").ends(0, &["Usage:"]).out;
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    check_examples(folder, command, &lines);
    write!(page, "\n## celld-operator{command}\n\n```text\n{}\n```\n", lines.join("\n")).unwrap();
    let listed = lines.iter().skip_while(|line| **line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name)) {
        add_help(folder, &format!("{command} {name}"), page);
    }
}

#[test]
fn the_command_reference_matches_the_help() {
    let mut page = "# Command reference\n\n`make generate` writes this page from the program's `--help`.\n".to_owned();
    add_help(&Folder::new(), "", &mut page);
    assert!(page.contains("## celld-operator plugin push"));
    assert_current("docs/reference/commands.md", &page);
}
