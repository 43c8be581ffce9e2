//! Defines deterministic stubs for WASI 0.2 imports.
//!
//! Toolchains link WASI into every guest, whether or not the guest uses it. The sandbox has no real WASI
//! implementation. Each imported function returns a value derived from its type: an empty value, zero or an error. No
//! code here can reach a file, a socket or a clock.

use wasmtime::{
    AsContextMut, Result, StoreContextMut, bail,
    component::{
        ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType, Type, Val,
        types::{ComponentInstance, ComponentItem},
    },
};

use crate::store::Host;

/// The one host type behind every WASI resource.
struct StubResource;

/// The representation of the standard error handle, which is the only handle whose writes are kept.
const STDERR: u32 = 2;
/// The most random bytes that a guest may request. Guests ask for a few to seed hash tables, and get zeros.
const MAX_RANDOM_BYTES: u64 = 1 << 16;

/// What the monotonic clock always reads. It is above zero, because Go's runtime aborts at a reading of zero.
const MONOTONIC_NANOSECONDS: u64 = 1_000_000_000;

/// The error type of the write functions. No value of this type is ever created.
#[derive(ComponentType, Lower)]
#[component(variant)]
#[allow(dead_code)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    LastOperationFailed(Resource<StubResource>),
    #[component(name = "closed")]
    Closed,
}

type Context<'a> = StoreContextMut<'a, Host>;

pub fn define(linker: &mut Linker<Host>, name: &str, interface: &ComponentInstance) -> Result<()> {
    let engine = linker.engine().clone();
    let mut instance = linker.instance(name)?;
    for (export, item) in interface.exports(&engine) {
        match item.ty {
            ComponentItem::Resource(_) => {
                instance.resource(export, ResourceType::host::<StubResource>(), |_, _| Ok(()))?;
            }
            ComponentItem::ComponentFunc(_) if export == "now" && name.starts_with("wasi:clocks/monotonic-clock@") => {
                instance.func_wrap(export, |_, ()| Ok((MONOTONIC_NANOSECONDS,)))?;
            }
            ComponentItem::ComponentFunc(_) => define_function(&mut instance, export)?,
            _ => {}
        }
    }
    Ok(())
}

fn define_function(instance: &mut LinkerInstance<'_, Host>, name: &str) -> Result<()> {
    match name {
        "get-stderr" => instance.func_wrap(name, |_, ()| Ok((Resource::<StubResource>::new_own(STDERR),))),
        "[method]output-stream.check-write" => {
            instance.func_wrap(name, |_, (_,): (Resource<StubResource>,)| Ok((Ok::<u64, StreamError>(4096),)))
        }
        "[method]output-stream.write" | "[method]output-stream.blocking-write-and-flush" => {
            instance.func_wrap(name, |mut store: Context<'_>, (stream, bytes): (Resource<StubResource>, Vec<u8>)| {
                if stream.rep() == STDERR {
                    store.data_mut().log.write_stderr(&bytes);
                }
                Ok((Ok::<(), StreamError>(()),))
            })
        }
        "[method]output-stream.flush" | "[method]output-stream.blocking-flush" => {
            instance.func_wrap(name, |_, (_,): (Resource<StubResource>,)| Ok((Ok::<(), StreamError>(()),)))
        }
        "get-random-bytes" | "get-insecure-random-bytes" => instance.func_wrap(name, |_, (count,): (u64,)| {
            if count > MAX_RANDOM_BYTES {
                bail!("it asked for {count} random bytes, and a sandbox has no randomness");
            }
            Ok((vec![0_u8; usize::try_from(count)?],))
        }),
        // Everything is ready at once, so a guest that sleeps does not wait.
        "poll" => instance.func_wrap(name, |_, (all,): (Vec<Resource<StubResource>>,)| {
            Ok(((0..).zip(all).map(|(index, _)| index).collect::<Vec<u32>>(),))
        }),
        "[method]pollable.ready" => instance.func_wrap(name, |_, (_,): (Resource<StubResource>,)| Ok((true,))),
        "exit" | "exit-with-code" => instance.func_new(name, |_, _, _, _| bail!("it called exit instead of answering")),
        _ => instance.func_new(name, |mut store, function, arguments, results| {
            drop_handles(&mut store, arguments)?;
            for (result, ty) in results.iter_mut().zip(function.results()) {
                *result = empty_value(&mut store, &ty)?;
            }
            Ok(())
        }),
    }
}

/// Drops the handles among the arguments. A call may not return while the host holds handles that the guest lent it.
fn drop_handles(store: &mut Context<'_>, arguments: &[Val]) -> Result<()> {
    for argument in arguments {
        if let Val::Resource(handle) = argument {
            handle.resource_drop(store.as_context_mut())?;
        }
    }
    Ok(())
}

/// Returns the empty or zero value of a type. A `result` is always an error, so that no file, socket or input is ever
/// opened.
fn empty_value(store: &mut Context<'_>, ty: &Type) -> Result<Val> {
    Ok(match ty {
        Type::Bool => Val::Bool(false),
        Type::U8 => Val::U8(0),
        Type::U16 => Val::U16(0),
        Type::U32 => Val::U32(0),
        Type::U64 => Val::U64(0),
        Type::S32 => Val::S32(0),
        Type::S64 => Val::S64(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Flags(_) => Val::Flags(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Enum(cases) => Val::Enum(cases.names().next().unwrap_or_default().to_owned()),
        Type::Own(_) => Val::Resource(Resource::<StubResource>::new_own(0).try_into_resource_any(store)?),
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|ty| empty_value(store, &ty)).collect::<Result<_>>()?),
        Type::Record(record) => Val::Record(
            record
                .fields()
                .map(|field| Ok((field.name.to_owned(), empty_value(store, &field.ty)?)))
                .collect::<Result<_>>()?,
        ),
        Type::Result(result) => {
            Val::Result(Err(result.err().map(|ty| empty_value(store, &ty).map(Box::new)).transpose()?))
        }
        Type::Variant(variant) => match variant.cases().find(|case| case.ty.is_none()) {
            Some(case) => Val::Variant(case.name.to_owned(), None),
            None => bail!("it called a WASI function that the sandbox has no answer for"),
        },
        _ => bail!("it called a WASI function that the sandbox has no answer for"),
    })
}
