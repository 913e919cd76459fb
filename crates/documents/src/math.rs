//! Equations on one line, as a person would type them: `(a+b)/2`, `10^3`, `√x`. Office and MathML give the same text.

use roxmltree::Node;

use crate::writer::one_line;
use crate::xml::Element;

/// Puts the text in brackets, unless it is one number or one word.
fn grouped(text: &str) -> String {
    let text = text.trim();
    let bare = text.trim_start_matches(['-', '−']);
    let is_number = bare.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',');
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_in_brackets = inner.is_some_and(|inner| !inner.contains(['(', ')']));
    let is_one = is_number || is_in_brackets || bare.chars().all(char::is_alphabetic) || bare.chars().count() == 1;
    if is_one { text.into() } else { format!("({text})") }
}

// Each of these ends in a space, so that what follows does not seem to be part of it.

fn fraction(above: &str, below: &str) -> String {
    format!(" {}/{} ", grouped(above), grouped(below))
}

fn scripted(base: &str, lower: &str, upper: &str) -> String {
    let script = |sign: char, text: &str| {
        if text.trim().is_empty() { String::new() } else { format!("{sign}{}", grouped(text)) }
    };
    // MathML may give only the closing bracket as the base.
    let has_operators = base.trim().chars().count() > 1 && base.trim().contains(['+', '-', '−', '/', '^', ' ']);
    let base = if has_operators { grouped(base) } else { base.trim().into() };
    format!("{base}{}{} ", script('_', lower), script('^', upper))
}

fn root(of: &str, degree: &str) -> String {
    match degree.trim() {
        "" | "2" => format!("√{} ", grouped(of)),
        degree => format!("{}^(1/{}) ", grouped(of), grouped(degree)),
    }
}

fn joined(parts: impl Iterator<Item = String>, between: &str) -> String {
    parts.map(|part| part.trim().to_owned()).collect::<Vec<_>>().join(between)
}

/// An `oMath` element of Word or PowerPoint.
pub(crate) fn from_office(equation: Node<'_, '_>) -> String {
    one_line(&office(equation))
}

fn office(node: Node<'_, '_>) -> String {
    let part = |name: &str| node.child(name).map(office).unwrap_or_default();
    // RTF gives a setting as text.
    let setting = |properties: &str, name: &str, usual: &str| match node.at(&[properties, name]) {
        Some(element) => element.get("val").map_or_else(|| element.words().trim().into(), String::from),
        None => usual.to_owned(),
    };
    match node.name() {
        "t" => node.words(),
        "f" if setting("fPr", "type", "") == "noBar" => format!("{} over {}", part("num"), part("den")),
        "f" => fraction(&part("num"), &part("den")),
        "sSup" | "sSub" | "sSubSup" => scripted(&part("e"), &part("sub"), &part("sup")),
        "sPre" => scripted("", &part("sub"), &part("sup")) + &part("e"),
        "limLow" => scripted(&part("e"), &part("lim"), ""),
        "limUpp" => scripted(&part("e"), "", &part("lim")),
        "rad" => root(&part("e"), &part("deg")),
        "nary" => scripted(&setting("naryPr", "chr", "∫"), &part("sub"), &part("sup")) + &part("e"),
        "func" => format!(" {} {} ", part("fName"), grouped(&part("e"))),
        "acc" => grouped(&part("e")) + &setting("accPr", "chr", "\u{302}"),
        "bar" => grouped(&part("e")) + "\u{305}",
        "d" => {
            let inner = joined(node.all("e").map(office), &setting("dPr", "sepChr", "|"));
            format!("{}{inner}{}", setting("dPr", "begChr", "("), setting("dPr", "endChr", ")"))
        }
        "m" => joined(node.all("mr").map(|row| joined(row.all("e").map(office), ", ")), "; "),
        "eqArr" => joined(node.all("e").map(office), "; "),
        name if name == "del" || name.ends_with("Pr") => String::new(),
        _ => node.children().map(office).collect(),
    }
}

/// A `math` element of a web page, a book or an OpenDocument file.
pub(crate) fn from_mathml(equation: Node<'_, '_>) -> String {
    one_line(&mathml(equation))
}

fn mathml(node: Node<'_, '_>) -> String {
    let parts: Vec<String> = node.children().filter(Node::is_element).map(mathml).collect();
    match (node.name(), &parts[..]) {
        ("annotation" | "annotation-xml" | "mphantom", _) => String::new(),
        ("mtext", _) => format!(" {} ", node.words()),
        ("mspace", _) => " ".into(),
        ("mi" | "mn" | "mo" | "ms", _) => {
            // These stand for the application of a function and for products, and draw nothing.
            node.words().trim().replace('\u{2061}', " ").replace(['\u{2062}', '\u{2063}', '\u{2064}'], "")
        }
        ("mfrac", [above, below])
            if node.get("linethickness").is_some_and(|line| line.trim_end_matches("px") == "0") =>
        {
            format!("{above} over {below}")
        }
        ("mfrac", [above, below]) => fraction(above, below),
        ("msup" | "mover", [base, upper]) => scripted(base, "", upper),
        ("msub" | "munder", [base, lower]) => scripted(base, lower, ""),
        ("msubsup" | "munderover", [base, lower, upper]) => scripted(base, lower, upper),
        ("msqrt", _) => root(&parts.concat(), ""),
        ("mroot", [of, degree]) => root(of, degree),
        ("mfenced", _) => {
            format!("{}{}{}", node.get("open").unwrap_or("("), parts.join(","), node.get("close").unwrap_or(")"))
        }
        ("mtable", _) => joined(parts.into_iter(), "; "),
        ("mtr", _) => joined(parts.into_iter(), ", "),
        _ => parts.concat(),
    }
}
