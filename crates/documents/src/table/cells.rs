//! What a cell's text says of it: whether it is a value, or a word that people use to name values.

use std::collections::HashSet;
use std::sync::LazyLock;

use jiff::civil::Date;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// This may also be an amount with its sign, or a time.
    Number,
    Date,
    /// A number with a word, such as `25 days`.
    Quantity,
    /// This is an email address or a web address.
    Address,
    Words,
}

impl Kind {
    pub(super) fn of(text: &str) -> Self {
        let text = without_remark(text);
        if is_iso_date(text) {
            Self::Date
        } else if text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic) {
            Self::Number
        } else if !text.contains(' ') && (text.contains("://") || text.find('@').is_some_and(|at| at > 0)) {
            Self::Address
        } else if text.split_once(' ').is_some_and(|(number, unit)| is_quantity(number, unit)) {
            Self::Quantity
        } else {
            Self::Words
        }
    }
}

fn is_quantity(number: &str, unit: &str) -> bool {
    const IN_WORDS: [&str; 9] = ["one", "two", "three", "four", "five", "six", "ten", "twelve", "thirty"];
    let is_in_digits = Kind::of(number) == Kind::Number && !is_year(number) && !number.ends_with('.');
    !unit.contains(' ') && (is_in_digits || IN_WORDS.iter().any(|word| word.eq_ignore_ascii_case(number)))
}

fn is_iso_date(cell: &str) -> bool {
    cell.get(..10).is_some_and(|start| start.as_bytes()[4] == b'-' && start.parse::<Date>().is_ok())
}

/// A unit, a note or a link may follow a cell's own text in brackets.
fn without_remark(text: &str) -> &str {
    text.split_once(" (").map_or(text, |(own, _)| own)
}

pub(super) fn is_year(text: &str) -> bool {
    without_remark(text).parse().is_ok_and(|year: u32| (1900..2100).contains(&year))
}

pub(super) fn is_period(text: &str) -> bool {
    is_year(text) || is_iso_date(text)
}

/// The result is the same for `INV-17` and `INV-42`.
pub(super) fn digits_as_zeros(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "0")
}

/// Words that name a column, and are seldom a value themselves. They only tip the balance where a table has no other
/// sign of its shape. In a language that is not here, such a table is given plainly.
const COLUMN_WORDS: &str = "
    account action activity address age allowance amount answer article asset audience author balance band benefit
    brand budget building capacity category channel city class client code color colour comment company condition
    contact cost count country course currency customer date day deadline default definition department description
    desk detail device discount division due duration email employee end equipment event example expiry extension
    feature fee field firm first floor format frequency function goods grade group height hour id invoice issue item
    job key kind label language last length level licence license limit link location make manufacturer material
    maximum meaning method milestone minimum model month name note number office option order organisation
    organization outcome owner parameter part percent period person phone place plan platform policy position postcode
    price priority product project provider purchase purpose qty quantity quarter question rate rating reason ref
    reference region registration requirement resource responsibility result revenue risk role room rule salary score
    serial service setting shift site size skill sku source stage start state status step stock street subject sum
    supplier supply surname system target task team telephone term threshold time title tool topic total town type
    unit url value vehicle vendor venue version week weight width year zone
    abteilung adresse ansprechpartner anzahl artikel beschreibung betrag büro datum firma gehalt kontakt kunde lieferant
    menge ort preis produkt rolle stadt telefon wert
    bureau entreprise fournisseur montant nom poste prix produit quantité rôle société téléphone valeur ville
    cantidad cargo ciudad cliente contacto departamento descripción dirección empresa fecha importe nombre oficina
    precio producto proveedor puesto salario teléfono valor";

/// Words that forms have in their labels, but that can also be values.
const LABEL_WORDS: &str = "
    administrator applicant approved approver assignee birth bonus buyer contract deposit deputy driver employer
    gender holiday iban landlord law lead leave manager mobile nationality notice pay payment pension probation
    property rent reviewer seller signature signed sponsor supervisor tenant vat warranty website
    beginn geburtsdatum kaution kündigungsfrist miete mieter urlaub vermieter vorgesetzter
    congés locataire loyer préavis responsable salaire
    alquiler inquilino preaviso vacaciones";

static COLUMNS: LazyLock<HashSet<&str>> = LazyLock::new(|| COLUMN_WORDS.split_whitespace().collect());
static LABELS: LazyLock<HashSet<&str>> = LazyLock::new(|| LABEL_WORDS.split_whitespace().collect());

/// Returns no words if there are too many for a name.
fn words_of(text: &str) -> Vec<String> {
    const MOST: usize = 5;
    let words = without_remark(text).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MOST + 1).map(str::to_lowercase).collect();
    if words.len() > MOST { Vec::new() } else { words }
}

fn is_among(known: &HashSet<&str>, word: &str) -> bool {
    known.contains(word) || word.strip_suffix('s').is_some_and(|singular| known.contains(singular))
}

/// Examples are `Price` or `Start date`.
pub(super) fn is_column_name(text: &str) -> bool {
    let words = words_of(text);
    !words.is_empty() && words.iter().all(|word| is_among(&COLUMNS, word))
}

/// Examples are `Place of work` or `Tenant`.
pub(super) fn may_be_a_name(text: &str) -> bool {
    words_of(text).iter().any(|word| is_among(&COLUMNS, word) || is_among(&LABELS, word))
}

/// Examples are `Total:`, `Grand total` or `Total amount`.
pub(super) fn is_a_totals_label(text: &str) -> bool {
    const TOTAL: &str = "total totals subtotal sum summe gesamt gesamtsumme totale totaal suma итого 合计 合計 总计";
    let says_total = |word: &String| TOTAL.split(' ').any(|known| known == word);
    let words = words_of(text);
    words.iter().any(says_total)
        && words.iter().all(|word| says_total(word) || word == "grand" || is_among(&COLUMNS, word))
}
