//! Tests which folders `deploy` refuses before it looks for a cluster.

use crate::support::Folder;

/// How a folder `app` is made, and words of the error.
type Row = (fn(&Folder), &'static str);

#[test]
fn a_folder_that_celld_cannot_deploy_is_refused_with_the_remedy() {
    fn configure(it: &Folder) {
        it.write("app/wrangler.jsonc", "{}");
    }
    let rows: [Row; 7] = [
        (|_| (), "app is not a folder"),
        (|it| _ = it.write("app/index.js", ""), "has no wrangler.jsonc or wrangler.json"),
        (|it| _ = it.write("app/wrangler.toml", ""), "celld reads no TOML"),
        (
            |it| {
                configure(it);
                it.write("app/index.js", vec![b'a'; 999_999]);
            },
            "more than 1000000 bytes; put the folder in an image",
        ),
        (
            |it| {
                configure(it);
                (0..200).for_each(|index| _ = it.write(&format!("app/assets/{index}"), ""));
            },
            "more than 200 files",
        ),
        (
            |it| {
                configure(it);
                std::os::unix::fs::symlink("wrangler.jsonc", it.path().join("app/link")).unwrap();
            },
            "link is not a regular file",
        ),
        (
            |it| {
                configure(it);
                it.write("app/.dev.vars", "");
                it.write("app/.well-known/security.txt", "");
                it.write("app/node_modules/large", vec![b'a'; 2_000_000]);
            },
            "Left out: .dev.vars, node_modules\nerror: cannot find a cluster",
        ),
    ];
    for (arrange, words) in rows {
        let folder = Folder::new();
        arrange(&folder);
        folder.run("deploy shop app").ends(2, &[words]);
    }
}
