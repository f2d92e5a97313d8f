// Package terminal keeps what a program prints from acting on the terminal that shows
// it, or on the shell that it is pasted into.
package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Lines returns a writer that takes each write as one line, and escapes whatever in it
// is not text, apart from a final newline. A line of JSON keeps its meaning.
func Lines(w io.Writer) io.Writer { return lines{w} }

type lines struct{ w io.Writer }

func (l lines) Write(p []byte) (int, error) {
	line, ended := strings.CutSuffix(string(p), "\n")
	line = replaceNonText(line, func(char string) string {
		if char == "\x7f" {
			return `\u007f` // JSON has no \x
		}
		return strings.Trim(strconv.QuoteToASCII(char), `"`)
	})
	if ended {
		line += "\n"
	}
	if _, err := io.WriteString(l.w, line); err != nil {
		return 0, err
	}
	return len(p), nil
}

// QuotePath returns path, which has no newline, as one word for a POSIX shell. No
// program takes the word for a flag, and [Lines] leaves it as it is.
func QuotePath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return "'" + replaceNonText(strings.ReplaceAll(path, "'", `'\''`), func(char string) string {
		octal := ""
		for _, b := range []byte(char) {
			octal += fmt.Sprintf(`\%03o`, b)
		}
		return `'"$(printf '` + octal + `')"'`
	}) + "'"
}

// replaceNonText replaces control characters, those that break or reorder a line, and
// bytes that are not UTF-8, which some terminals take for control characters.
func replaceNonText(s string, replace func(char string) string) string {
	var b strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		char := s[:n]
		if !utf8.ValidString(char) || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			char = replace(char)
		}
		b.WriteString(char)
		s = s[n:]
	}
	return b.String()
}
