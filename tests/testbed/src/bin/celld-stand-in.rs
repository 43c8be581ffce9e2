//! The program of the stand-in's image. With the argument `pause`, it only holds a Pod's namespaces open.

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    while std::env::args().any(|argument| argument == "pause") {
        std::thread::park();
    }
    celld_testbed::serve_as_celld().await
}
