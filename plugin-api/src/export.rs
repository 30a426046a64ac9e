//! The library's entry point, behind [`export!`](crate::export!). Nothing here is for authors.

pub use abi_stable;
use abi_stable::std_types::RVec;
pub use hydrant_abi;
use hydrant_abi::format::DecoderBox;
use hydrant_abi::message::{
    self, Checked, Connect, Files, Manifest, Open, TypeCall, TypeInfo, call, capability,
};
use hydrant_abi::{FirehoseBox, HostBox, Log, Outcome};
use once_cell::sync::OnceCell;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use crate::adapter::{self, checked_config};
pub use crate::batch::BatchOptions;
use crate::guard::across_abi;
use crate::{Capability, Context, Error, FirehoseFactory, Reset, Result, guard, logging};

/// Makes the crate a plugin that provides the given types. Use it once, in a `cdylib`.
///
/// It takes [`FirehoseFactory`] types as `export!(A, B)`, formats as `export!(formats: C)`, and both as
/// `export!(A; formats: C)`.
#[macro_export]
macro_rules! export {
    (formats: $($format:ty),+ $(,)?) => {
        $crate::export!(; formats: $($format),+);
    };
    ($($factory:ty),* $(,)? $(; formats: $($format:ty),+ $(,)?)?) => {
        const _: () = {
            static LIBRARY: $crate::export::Library = $crate::export::Library {
                name: env!("CARGO_PKG_NAME"),
                version: env!("CARGO_PKG_VERSION"),
                types: &[
                    $($crate::export::Type::of::<$factory>(),)*
                    $($($crate::export::Type::of_format::<$format>(),)+)?
                ],
            };

            // A block of its own, so that these names cannot shadow the plugin's types.
            const _: () = {
                use $crate::export::abi_stable::std_types::{RSlice, RStr, RVec};
                use $crate::export::abi_stable::{library::{CheckTypeLayout, LibHeader}, prefix_type::PrefixTypeTrait};
                use $crate::export::hydrant_abi::format::DecoderBox;
                use $crate::export::hydrant_abi::{FirehoseBox, HostBox, Log, Outcome, Plugin, PluginRef};

                extern "C" fn start(log: Log, level: u32) -> Outcome<RVec<u8>> {
                    LIBRARY.start(log, level)
                }

                extern "C" fn call(name: RStr<'_>, payload: RSlice<'_, u8>, host: HostBox) -> Outcome<RVec<u8>> {
                    LIBRARY.call(&name, &payload, host)
                }

                extern "C" fn connect(request: RSlice<'_, u8>, host: HostBox) -> Outcome<FirehoseBox> {
                    LIBRARY.connect(&request, host)
                }

                extern "C" fn open_decoder(request: RSlice<'_, u8>) -> Outcome<DecoderBox> {
                    LIBRARY.open_decoder(&request)
                }

                extern "C" fn root() -> $crate::export::abi_stable::library::RootModuleResult {
                    $crate::export::abi_stable::library::__call_root_module_loader::<PluginRef>(|| {
                        Plugin { start, call, connect, open_decoder }.leak_into_prefix()
                    })
                }

                // The symbol that abi_stable's loader reads. Its own attribute would need that crate as a
                // dependency of every plugin.
                #[allow(unsafe_code)]
                #[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
                // SAFETY: `root` returns a `PluginRef`, the type that the header declares.
                static HEADER: LibHeader = unsafe { LibHeader::from_constructor::<PluginRef>(root, CheckTypeLayout::Yes) };
            };
        };
    };
}

pub struct Library {
    pub name: &'static str,
    pub version: &'static str,
    pub types: &'static [Type],
}

/// A connector or a format, with its Rust type erased.
pub struct Type {
    name: &'static str,
    describe: fn() -> TypeInfo,
    call: fn(&str, TypeCall, HostBox) -> Result<Vec<u8>>,
    connect: fn(Connect, HostBox) -> Result<FirehoseBox>,
    open_decoder: fn(Open) -> Result<DecoderBox>,
}

impl Type {
    pub const fn of<F: FirehoseFactory>() -> Self {
        Self {
            name: F::TYPE,
            describe: describe::<F>,
            call: answer::<F>,
            connect: adapter::connect::<F>,
            open_decoder: |_| Err(Error::config(format!("\"{}\" is no format", F::TYPE))),
        }
    }

    #[cfg(feature = "format")]
    pub const fn of_format<F: crate::format::Format>() -> Self {
        use crate::format::adapter;
        Self {
            name: F::TYPE,
            describe: || TypeInfo {
                name: F::TYPE.into(),
                kind: message::FORMAT.into(),
                schema: schema_of::<F::Config>(),
                requires: Vec::new(),
                self_test: F::self_test(),
                files: F::FILES,
            },
            call: |name, request, _| adapter::answer::<F>(name, request),
            connect: |_, _| Err(Error::config(format!("\"{}\" is no source", F::TYPE))),
            open_decoder: adapter::open::<F>,
        }
    }
}

impl Library {
    pub fn start(&self, log: Log, level: u32) -> Outcome<RVec<u8>> {
        static STARTED: OnceCell<()> = OnceCell::new();
        across_abi(|| {
            STARTED.get_or_init(|| {
                logging::forward_to(log, level, self.name);
                guard::install_panic_hook();
            });
            let types = self
                .types
                .iter()
                .map(|provided| (provided.describe)())
                .collect();
            let (name, version) = (self.name.into(), self.version.into());
            Ok(serde_json::to_vec(&Manifest {
                abi: hydrant_abi::LEVEL,
                name,
                version,
                types,
            })?
            .into())
        })
    }

    pub fn call(&self, name: &str, payload: &[u8], host: HostBox) -> Outcome<RVec<u8>> {
        across_abi(|| {
            let request: TypeCall = serde_json::from_slice(payload)?;
            Ok((self.find(&request.type_name)?.call)(name, request, host)?.into())
        })
    }

    pub fn connect(&self, request: &[u8], host: HostBox) -> Outcome<FirehoseBox> {
        across_abi(|| {
            let request: Connect = serde_json::from_slice(request)?;
            (self.find(&request.type_name)?.connect)(request, host)
        })
    }

    pub fn open_decoder(&self, request: &[u8]) -> Outcome<DecoderBox> {
        across_abi(|| {
            let request: Open = serde_json::from_slice(request)?;
            (self.find(&request.type_name)?.open_decoder)(request)
        })
    }

    fn find(&self, name: &str) -> Result<&Type> {
        let found = self.types.iter().find(|provided| provided.name == name);
        found.ok_or_else(|| Error::config(format!("{} has no type \"{name}\"", self.name)))
    }
}

fn schema_of<Config: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    generator.into_root_schema_for::<Config>().to_value()
}

fn describe<F: FirehoseFactory>() -> TypeInfo {
    let requires = F::REQUIRES.iter().map(|needed| match needed {
        Capability::Spool => capability::SPOOL.into(),
        Capability::ExclusiveKeys => capability::EXCLUSIVE_KEYS.into(),
    });
    TypeInfo {
        name: F::TYPE.into(),
        kind: message::FIREHOSE.into(),
        schema: schema_of::<F::Config>(),
        requires: requires.collect(),
        self_test: F::self_test(),
        files: Files::default(),
    }
}

fn answer<F: FirehoseFactory>(name: &str, request: TypeCall, host: HostBox) -> Result<Vec<u8>> {
    let config = || checked_config::<F>(&request.config);
    match name {
        call::CHECK => {
            let config = config()?;
            Ok(serde_json::to_vec(&Checked {
                identity: F::identity(&config),
                finite: F::is_finite(&config),
            })?)
        }
        call::FEED => {
            F::feed(config()?, &Vec::deserialize(&request.argument)?).map(|()| Vec::new())
        }
        call::TRIM => F::trim(config()?).map(|()| Vec::new()),
        call::RESET => {
            let message::Reset {
                source,
                to,
                keep_unstored,
            } = Deserialize::deserialize(&request.argument)?;
            Ok(serde_json::to_vec(
                &F::reset(&Reset { to, keep_unstored }, Context::new(source, host))?.0,
            )?)
        }
        _ => Err(Error::unsupported(name)),
    }
}
