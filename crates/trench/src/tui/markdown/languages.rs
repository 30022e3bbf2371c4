//! What the highlighter knows of each language. It is constant data, so it takes no time to load.

pub struct Language {
    /// Its names and file extensions, between spaces.
    pub names: &'static str,
    pub keywords: &'static str,
    /// What opens and what closes a comment. An empty closer is the end of the line.
    pub comments: &'static [(&'static str, &'static str)],
    /// Longest first.
    pub quotes: &'static [&'static str],
}

const SLASHES: &[(&str, &str)] = &[("//", ""), ("/*", "*/")];
const HASH: &[(&str, &str)] = &[("#", "")];
const QUOTES: &[&str] = &["\"\"\"", "'''", "\"", "'"];

pub const LANGUAGES: &[Language] = &[
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if \
            impl in let loop match mod move mut pub ref return self static struct super trait true \
            type unsafe use where while",
        comments: SLASHES,
        quotes: &["\"", "'"],
    },
    Language {
        names: "python py python3 pyi",
        keywords: "and as assert async await break case class continue def del elif else except \
            False finally for from global if import in is lambda match None nonlocal not or pass \
            raise return True try while with yield",
        comments: HASH,
        quotes: QUOTES,
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx json jsonc",
        keywords: "as async await break case catch class const continue default delete do else enum \
            export extends false finally for from function if implements import in instanceof \
            interface let new null of private public readonly return static super switch this \
            throw true try type typeof undefined var void while yield",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
    },
    Language {
        names: "go golang",
        keywords: "break case chan const continue default defer else fallthrough false for func go \
            goto if import interface map nil package range return select struct switch true type var",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
    },
    Language {
        names: "c h cpp c++ cc hpp java kotlin kt csharp cs swift scala dart zig php",
        keywords: "abstract auto bool boolean break case catch char class const continue default \
            define do double else enum extends extern false final float fn for fun func function \
            if implements import include int interface let long namespace new nil null nullptr \
            override package private protected public return short sizeof static struct switch \
            template this throw throws true try typedef union unsigned using val var virtual void \
            when while",
        comments: SLASHES,
        quotes: QUOTES,
    },
    Language {
        names: "sh bash zsh shell console fish make makefile dockerfile",
        keywords: "case do done elif else esac export fi for function if in local return then \
            until while ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
        comments: HASH,
        quotes: &["\"", "'"],
    },
    Language {
        names: "ruby rb elixir ex exs julia jl r perl pl",
        keywords: "begin case class def defmodule defp do else elseif elsif end ensure false for \
            function if in module my nil require rescue return self sub true unless until use when \
            while yield FALSE NULL TRUE",
        comments: HASH,
        quotes: QUOTES,
    },
    Language {
        names: "sql psql sqlite",
        keywords: "ALTER AND AS BY CREATE DELETE DISTINCT DROP FROM GROUP HAVING IN INDEX INSERT \
            INTO IS JOIN KEY LEFT LIMIT NOT NULL ON OR ORDER PRIMARY SELECT SET TABLE UNION UPDATE \
            VALUES WHERE WITH and as by from group join on or order select where",
        comments: &[("--", ""), ("/*", "*/")],
        quotes: &["'", "\""],
    },
    Language {
        names: "lua haskell hs",
        keywords: "and case class data do else elseif end false for function if import in instance \
            let local module nil not of or return then true type where while",
        comments: &[("--", "")],
        quotes: &["\"", "'"],
    },
    Language {
        names: "toml yaml yml ini env hcl tf",
        keywords: "false null true",
        comments: HASH,
        quotes: QUOTES,
    },
    Language {
        names: "html xml svg vue css scss",
        keywords: "",
        comments: &[("<!--", "-->"), ("/*", "*/")],
        quotes: &["\""],
    },
];
