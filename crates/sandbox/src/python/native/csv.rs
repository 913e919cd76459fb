//! Splits one record of CSV as CPython does. The `csv` crate differs in its escapes, its spaces and its errors.

use rustpython_vm::builtins::PyStr;
use rustpython_vm::protocol::{PyIter, PyIterReturn};
use rustpython_vm::{PyObject, PyObjectRef, PyResult, VirtualMachine};

use super::Module;

const QUOTE_NONE: u8 = 3;

pub(super) fn define(module: &Module<'_>) {
    module.add("read_record", read_record);
}

/// Returns the fields, the places of those that were quoted, and the number of lines read. At the end of the lines it
/// returns `None`, and for bad CSV it raises `error`.
fn read_record(lines: PyIter, dialect: PyObjectRef, error: PyObjectRef, vm: &VirtualMachine) -> PyResult {
    let refuse =
        |why: &str| vm.invoke_exception(error.clone().try_into_value(vm)?, vec![vm.new_pyobj(why)]).and_then(Err);
    let mut record = Record::new(Dialect::read(&dialect, vm)?);
    let mut lines_read = 0_usize;
    while lines_read == 0 || record.place != Place::BeforeRecord {
        let PyIterReturn::Return(line) = lines.next(vm)? else {
            if lines_read == 0 {
                return Ok(vm.ctx.none());
            }
            if record.dialect.is_strict {
                return refuse("unexpected end of data");
            }
            record.end_field(Place::BeforeRecord);
            break;
        };
        let Some(line) = line.downcast_ref::<PyStr>() else {
            return refuse("iterator should return strings, not bytes (the file should be opened in text mode)");
        };
        lines_read += 1;
        if let Err(why) = line.to_string_lossy().chars().map(Some).chain([None]).try_for_each(|next| record.take(next))
        {
            return refuse(&why);
        }
    }
    let fields = record.fields.into_iter().map(|field| vm.new_pyobj(field)).collect();
    let quoted = record.quoted.into_iter().map(|place| vm.new_pyobj(place)).collect();
    Ok(vm.new_pyobj((vm.ctx.new_list(fields), vm.ctx.new_list(quoted), lines_read)))
}

struct Dialect {
    delimiter: Option<char>,
    quote: Option<char>,
    escape: Option<char>,
    doubles_quotes: bool,
    skips_spaces: bool,
    is_strict: bool,
}

impl Dialect {
    fn read(dialect: &PyObject, vm: &VirtualMachine) -> PyResult<Self> {
        let flag = |name: &'static str| dialect.get_attr(name, vm)?.is_true(vm);
        let character = |name: &'static str| -> PyResult<_> {
            Ok(dialect.get_attr(name, vm)?.downcast_ref::<PyStr>().and_then(|text| text.to_str()?.chars().next()))
        };
        let quoting: u8 = dialect.get_attr("quoting", vm)?.try_into_value(vm)?;
        Ok(Self {
            delimiter: character("delimiter")?,
            quote: character("quotechar")?.filter(|_| quoting != QUOTE_NONE),
            escape: character("escapechar")?,
            doubles_quotes: flag("doublequote")?,
            skips_spaces: flag("skipinitialspace")?,
            is_strict: flag("strict")?,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    BeforeRecord,
    BeforeField,
    InField,
    AfterEscape,
    AfterEscapedBreak,
    InQuotes,
    AfterEscapeInQuotes,
    AfterQuote,
    AfterRecord,
}

struct Record {
    dialect: Dialect,
    place: Place,
    field: String,
    fields: Vec<String>,
    quoted: Vec<usize>,
}

impl Record {
    fn new(dialect: Dialect) -> Self {
        Self { dialect, place: Place::BeforeRecord, field: String::new(), fields: Vec::new(), quoted: Vec::new() }
    }

    /// `None` is the end of a line.
    fn take(&mut self, next: Option<char>) -> Result<(), String> {
        use Place::*;

        let Dialect { delimiter, quote, escape, doubles_quotes, skips_spaces, is_strict } = self.dialect;
        let is_break = matches!(next, Some('\r' | '\n'));
        match (self.place, next) {
            (BeforeRecord | AfterRecord, None) => self.place = BeforeRecord,
            (BeforeRecord | AfterRecord, _) if is_break => self.place = AfterRecord,
            (AfterRecord, _) => return Err("new-line character seen in unquoted field".into()),

            (AfterEscape, _) => self.add(next.unwrap_or('\n'), if is_break { AfterEscapedBreak } else { InField }),
            (AfterEscapeInQuotes, _) => self.add(next.unwrap_or('\n'), InQuotes),
            (InQuotes | AfterEscapedBreak, None) => {}
            (InQuotes, _) if next == escape => self.place = AfterEscapeInQuotes,
            (InQuotes, _) if next == quote => self.place = if doubles_quotes { AfterQuote } else { InField },
            (InQuotes, Some(character)) => self.add(character, InQuotes),

            (_, None) => self.end_field(BeforeRecord),
            _ if is_break => self.end_field(AfterRecord),
            (AfterQuote, Some(character)) if next == quote => self.add(character, InQuotes),
            (BeforeRecord | BeforeField, _) if next == quote => {
                self.quoted.push(self.fields.len());
                self.place = InQuotes;
            }
            (BeforeRecord | BeforeField, Some(' ')) if skips_spaces => self.place = BeforeField,
            _ if next == delimiter => self.end_field(BeforeField),
            (AfterQuote, _) if is_strict => {
                return Err(format!("'{}' expected after '{}'", delimiter.unwrap_or(','), quote.unwrap_or('"')));
            }
            _ if next == escape => self.place = AfterEscape,
            (_, Some(character)) => self.add(character, InField),
        }
        Ok(())
    }

    fn add(&mut self, character: char, then: Place) {
        self.field.push(character);
        self.place = then;
    }

    fn end_field(&mut self, then: Place) {
        self.fields.push(std::mem::take(&mut self.field));
        self.place = then;
    }
}
