//! Makes and builds plugin projects in TypeScript and Python, with the real tools.

use std::{env, os::unix::fs::symlink, process::Command};

use celld_testbed::{installed, output, repository};

use super::Folder;

/// Makes the project `policy`. A TypeScript project gets the packages that `make tools` has installed from its manifest.
pub fn new_project(role: &str, language: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("plugin new policy --role {role} --lang {language}")).ends(0, &[]);
    if language == "js" {
        symlink(repository().join(".tools/js/project/node_modules"), folder.path().join("policy/node_modules"))
            .unwrap();
    }
    folder
}

/// Runs shell commands in the project, and returns what they printed.
pub fn in_project(folder: &Folder, script: &str) -> String {
    let tools = ["js/bin/node", "python/bin/componentize-py"].map(|tool| installed(tool).unwrap().with_file_name(""));
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    // Builds have no time limit, so they run at a low priority and leave the processor to the tests that have one.
    let mut shell = Command::new("nice");
    shell
        .args(["bash", "-ec", &format!("exec 2>&1\n{script}")])
        .current_dir(folder.path().join("policy"))
        .env("PATH", path);
    // npm would otherwise ask its registry for a newer version of itself.
    shell.env("npm_config_offline", "true").env("npm_config_update_notifier", "false");
    output(shell.env_remove("MAKEFLAGS").env_remove("MAKELEVEL"), "").unwrap()
}

/// Replaces a part of one of the project's files.
pub fn edit(folder: &Folder, file: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(folder.path().join("policy").join(file)).unwrap();
    assert!(text.contains(from), "{from} is not in {file}");
    folder.write(&format!("policy/{file}"), text.replacen(from, to, 1));
}
