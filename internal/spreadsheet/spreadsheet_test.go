package spreadsheet

import (
	"errors"
	"strings"
	"testing"
)

func TestNoCellIsAFormula(t *testing.T) {
	var text strings.Builder
	w := NewWriter(&text)
	err := errors.Join(w.Write("=1+1", "+a", "-a", "@a", "\ta", "a,=b", "1.5", ""), w.Flush())
	if want := "'=1+1,'+a,'-a,'@a,'\ta,\"a,=b\",1.5,\n"; err != nil || text.String() != want {
		t.Errorf("got %q, %v; want %q", text.String(), err, want)
	}
}
