//! The flags that are the library's settings. Their names, help and meaning are defined there, and
//! each command lists those that it takes.

use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, ValueHint};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use stdiff::{OpenOptions, Result, Setting, SettingKind, Settings};

use super::offers::EVERYDAY;

/// The settings of one command.
pub trait Offer {
    const SECTIONS: &[Section];
}

/// Some settings, under a heading of `--help`.
pub struct Section {
    pub heading: &'static str,
    pub names: &'static [&'static str],
}

/// Those of a command's settings that were given.
pub struct Flags<Of> {
    given: Vec<Given>,
    offer: PhantomData<Of>,
}

struct Given {
    setting: &'static Setting,
    value: OsString,
}

impl<Of> Flags<Of> {
    /// The files and folders that they name.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let given = self.given.iter();
        let paths = given.filter(|given| given.setting.kind == SettingKind::Path);
        paths.map(|given| Path::new(&given.value))
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.setting.name == name)
    }

    /// What they ask for, with the environment's variables for remote sources.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.open = OpenOptions::from_env();
        for given in &self.given {
            settings.set(given.setting.name, &given.value)?;
        }
        Ok(settings)
    }
}

impl<Of: Offer> Args for Flags<Of> {
    fn augment_args(mut command: Command) -> Command {
        for section in Of::SECTIONS {
            command = command.next_help_heading(section.heading);
            for name in section.names {
                command = command.arg(flag(setting(name)));
            }
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<Of: Offer> FromArgMatches for Flags<Of> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for name in Of::SECTIONS.iter().flat_map(|section| section.names) {
            let setting = setting(name);
            let is_off = setting.kind == SettingKind::Switch && !matches.get_flag(name);
            if is_off {
                continue;
            }
            // clap's own text for a switch that is on is `true`.
            for value in matches.get_raw(name).into_iter().flatten() {
                let value = OsStr::to_owned(value);
                given.push(Given { setting, value });
            }
        }
        let offer = PhantomData;
        Ok(Self { given, offer })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn setting(name: &str) -> &'static Setting {
    let found = Settings::all().find(|setting| setting.name == name);
    found.expect("a section lists the library's settings")
}

fn flag(setting: &Setting) -> Arg {
    let flag = Arg::new(setting.name)
        .long(setting.name)
        .help(setting.help)
        .hide_short_help(!EVERYDAY.contains(&setting.name));
    if setting.kind == SettingKind::Switch {
        return flag.action(ArgAction::SetTrue);
    }
    let flag = flag
        .value_name(setting.value_name)
        .value_parser(OsStringValueParser::new());
    match setting.kind {
        SettingKind::List => flag
            .action(ArgAction::Append)
            .help(format!("{}; repeatable", setting.help)),
        SettingKind::Path => flag
            .value_parser(clap::value_parser!(PathBuf))
            .value_hint(ValueHint::AnyPath),
        // So that a negative one is read as a number, and not as a flag.
        SettingKind::Count | SettingKind::Number | SettingKind::Share => {
            flag.allow_hyphen_values(true)
        }
        _ => flag,
    }
}
