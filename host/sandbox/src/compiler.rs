//! Compiles custom components in a child process, so that running out of memory or time cannot harm the operator.

use std::{
    env,
    ffi::{CStr, OsStr, OsString},
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    sync::mpsc,
    thread,
};

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::{Limit, Limits, LoadError, engine};

/// The child's exit code for a component that does not validate.
const INVALID: u8 = 3;
/// A component up to this size, such as a Rust guest, is compiled briefly on two threads. A larger component gets one
/// thread, which leaves the other cores to the operator. The thread count does not depend on the machine, so neither
/// does the memory used.
const SMALL_BYTES: usize = 1 << 20;
/// The environment variable that sets the size of Wasmtime's thread pool.
const THREADS: &str = "RAYON_NUM_THREADS";
/// This environment variable is set in the child process. The program reads it to choose its allocator, which it must do
/// before it can parse its arguments.
pub const COMPILER_VARIABLE: &CStr = c"CELLD_OPERATOR_IS_COMPILER";

/// A command that calls [`compile_for_parent`] with the memory limit that is appended to its arguments.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program, which must be built from the same source as the caller.
    pub program: PathBuf,
    /// The arguments that come before the memory limit.
    pub arguments: Vec<OsString>,
}

impl Compiler {
    pub(crate) fn run(&self, component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadError> {
        if component.len() > SMALL_BYTES {
            return self.run_with_threads("1", component, limits);
        }
        match self.run_with_threads("2", component, limits) {
            // One thread needs less memory, and may work where a second thread cannot be started.
            Err(LoadError::Compiler(_) | LoadError::Limit(Limit::CompileMemory(_))) => {
                self.run_with_threads("1", component, limits)
            }
            result => result,
        }
    }

    fn run_with_threads(&self, threads: &str, component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadError> {
        let io_error = |error: io::Error| LoadError::Compiler(format!("{}: {error}", self.program.display()));
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .arg(limits.compile_memory.0.to_string())
            .env_remove("RUST_BACKTRACE")
            .env(THREADS, threads)
            .env(OsStr::from_bytes(COMPILER_VARIABLE.to_bytes()), "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(io_error)?;
        let stdin = child.stdin.take();
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let (done, finished) = mpsc::channel();
        let output = thread::scope(|scope| {
            // A child that exits early closes the pipe, and its exit status then says why.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(component)));
            let errors = scope.spawn(|| read_all(stderr));
            scope.spawn(|| done.send(read_all(stdout)));
            let code = finished.recv_timeout(limits.compile_timeout);
            if code.is_err() {
                let _ = child.kill();
            }
            code.map(|code| (code, errors.join().unwrap_or_default()))
        });
        let status = child.wait().map_err(io_error)?;
        let (code, errors) = output.map_err(|_| Limit::CompileTimeout(limits.compile_timeout))?;
        let errors = celld_text::clean(&String::from_utf8_lossy(&errors), celld_text::MESSAGE_BYTES);
        let is_out_of_memory =
            ["memory allocation", "out of memory", "allocate memory"].iter().any(|phrase| errors.contains(phrase));
        match status.code() {
            Some(0) => Ok(code),
            _ if is_out_of_memory => Err(Limit::CompileMemory(limits.compile_memory).into()),
            Some(exit) if exit == INVALID.into() => Err(LoadError::Invalid(errors)),
            _ => Err(LoadError::Compiler(format!("{status}: {errors}"))),
        }
    }
}

fn read_all(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    // A read fails only when the child is gone, which its exit status reports.
    let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    bytes
}

/// Runs in the child process. Reads a component from standard input, and writes machine code to standard output.
pub fn compile_for_parent(memory_limit: u64) -> ExitCode {
    let compile = || -> wasmtime::Result<ExitCode> {
        let limit = |amount| Rlimit { current: Some(amount), maximum: Some(amount) };
        setrlimit(Resource::Core, limit(0)).map_err(io::Error::from)?;
        setrlimit(Resource::Data, limit(memory_limit)).map_err(io::Error::from)?;
        let mut component = Vec::new();
        io::stdin().read_to_end(&mut component)?;
        let mut config = engine::config();
        config.parallel_compilation(env::var_os(THREADS).is_some_and(|threads| threads != "1"));
        let engine = wasmtime::Engine::new(&config)?;
        match engine.precompile_component(&component) {
            Ok(code) => io::stdout().write_all(&code).and_then(|()| io::stdout().flush())?,
            Err(error) => {
                eprintln!("{error:#}");
                return Ok(INVALID.into());
            }
        }
        Ok(ExitCode::SUCCESS)
    };
    compile().unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    })
}
