//! Compiles each test guest once in a test run, however many operators load it.

use std::{
    env, fs,
    io::{self, Read, Write},
    path::Path,
    process::{self, Command, ExitCode, Stdio},
};

use celld_catalog::ComponentDigest;

/// The environment variable that names the folder of compiled code. `scripts/test` makes a new folder for each run.
pub const FOLDER: &str = "CELLD_TEST_COMPILED_CODE";

/// Answers as `compile-plugin` does. It runs the real command unless that has already succeeded with the same code and
/// the same memory limit.
pub fn compile_once(folder: &Path) -> io::Result<ExitCode> {
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    let file = folder.join(format!("{} {}", ComponentDigest::of(without_variant(&component)), arguments.join(" ")));
    if !file.exists() {
        let mut compiler = Command::new(env::current_exe()?)
            .args(&arguments)
            .env_remove(FOLDER)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // A compiler that exits early closes the pipe, and its exit status then says why.
        let _ = compiler.stdin.take().map(|mut pipe| pipe.write_all(&component));
        let output = compiler.wait_with_output()?;
        if !output.status.success() {
            let code = output.status.code().and_then(|code| u8::try_from(code).ok());
            return Ok(code.map_or(ExitCode::FAILURE, ExitCode::from));
        }
        // Another operator may read the file at any time, so the file appears whole.
        let unfinished = folder.join(process::id().to_string());
        fs::write(&unfinished, output.stdout)?;
        fs::rename(unfinished, &file)?;
    }
    io::stdout().write_all(&fs::read(file)?)?;
    io::stdout().flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Removes the custom section that `guests::variant` appends, which changes the digest and not the code.
fn without_variant(component: &[u8]) -> &[u8] {
    match component {
        [code @ .., 0, 6, 1, b'v', _, _, _, _] => code,
        _ => component,
    }
}
