//! The program of the stand-in's image. With the argument `pause`, it only holds a Pod's namespaces open.

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => celld_testbed::serve_as_celld().await,
        ["deploy", project, "--json"] => celld_testbed::deploy(project.as_ref()).await,
        ["diagnose", "--json"] => celld_testbed::diagnose().await,
        ["pause"] => std::future::pending().await,
        _ => anyhow::bail!("celld takes no such arguments: {arguments:?}"),
    }
}
