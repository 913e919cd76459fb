//! The tables behind `unicodedata`.

use rustpython_vm::builtins::{PyStrRef, PyUtf8StrRef};
use rustpython_vm::{PyResult, VirtualMachine};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::Module;

pub(super) fn define(module: &Module<'_>) {
    module.add("normalize", normalize);
    // Half of a surrogate pair is no `char`.
    module.add("category_of", |point: u32| {
        char::from_u32(point).map_or("Cs", |known| unicode_general_category::get_general_category(known).abbreviation())
    });
    module.add("combining_class_of", |point: u32| char::from_u32(point).map_or(0, canonical_combining_class));
    module.add("name_of", |point: u32| Some(unicode_names2::name(char::from_u32(point)?)?.to_string()));
    module.add("character_named", |name: PyUtf8StrRef| unicode_names2::character(name.as_str()).map(String::from));
}

fn normalize(form: PyUtf8StrRef, text: PyStrRef, vm: &VirtualMachine) -> PyResult<String> {
    let text = text.to_string_lossy();
    match form.as_str() {
        "NFC" => Ok(text.nfc().collect()),
        "NFD" => Ok(text.nfd().collect()),
        "NFKC" => Ok(text.nfkc().collect()),
        "NFKD" => Ok(text.nfkd().collect()),
        _ => Err(vm.new_value_error("invalid normalization form")),
    }
}
