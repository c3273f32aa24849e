package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assetFiles embed.FS
)

// templates has each page by the name of its file, together with the frame and the
// parts. They are parsed at the first visit, so that commands do not pay for it.
var templates = sync.OnceValue(func() map[string]*template.Template {
	base := template.Must(template.New("frame.html").Funcs(funcs).ParseFS(templateFiles, "templates/frame.html", "templates/parts.html"))
	all := map[string]*template.Template{}
	names, _ := fs.Glob(templateFiles, "templates/*.html") // the pattern is valid
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(base.Clone()).ParseFS(templateFiles, name))
	}
	return all
})

// assetURLs change with the files, so that browsers may keep those for good.
var assetURLs = sync.OnceValue(func() map[string]string {
	urls := map[string]string{}
	names, _ := fs.Glob(assetFiles, "assets/*") // the pattern is valid
	for _, name := range names {
		data, _ := assetFiles.ReadFile(name) // it is embedded
		sum := sha256.Sum256(data)
		urls[path.Base(name)] = fmt.Sprintf("/%s?v=%x", name, sum[:6])
	}
	return urls
})

func (v *visit) asset() error {
	name := v.r.PathValue("name")
	switch assetURLs()[name] {
	case "":
		return refusal{http.StatusNotFound, fmt.Sprintf("there is no asset %.60q", name)}
	case v.r.URL.RequestURI():
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, assetFiles, "assets/"+name)
	return nil
}

// frame is what every page has. The data of a page embeds it.
type frame struct {
	template       string
	Title, Section string
	// Live has the script keep the page up to date.
	Live    bool
	Caller  access.Caller
	SignOut bool
	Status  client.Status
	Notice  string
	path    string
	Query   url.Values
}

type page interface{ templateName() string }

func (f frame) templateName() string { return f.template }

func (v *visit) frame(template, section, title string) frame {
	f := frame{
		template: template, Section: section, Title: title, Live: true,
		Caller: v.caller, SignOut: v.signedIn(), path: v.r.URL.EscapedPath(), Query: v.r.URL.Query(),
	}
	f.Notice = notices[f.Query.Get("done")]
	f.Query.Del("done")
	if v.caller.User != "" && v.framework != nil {
		f.Status, _ = v.framework.Status() // a framework that has stopped fails the page itself
		f.Status.Version = v.Version
	}
	return f
}

func (v *visit) signedIn() bool {
	_, err := v.r.Cookie(cookieName)
	return err == nil && v.FindToken != nil
}

// With gives the page's URL with some parameters changed, at the top of its list.
func (f frame) With(pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, f.Query)
	query.Del("from")
	query.Del("after")
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(f.path+"?"+query.Encode(), "?")
}

// May reports whether the visitor has a level.
func (f frame) May(level access.Level) bool { return f.Caller.Level.Includes(level) }

// choice is one of several links, of which one is in force.
type choice struct {
	Label, URL string
	Chosen     bool
}

// Choices gives links that set a parameter. The rest are pairs of a value and a label, the default first.
func (f frame) Choices(name string, rest ...string) (choices []choice) {
	for i := 0; i < len(rest); i += 2 {
		choices = append(choices, choice{rest[i+1], f.With(name, rest[i]), f.Query.Get(name) == rest[i]})
	}
	return choices
}

// staying has links lead back to the part of the page that they are in.
func staying(id string, choices []choice) []choice {
	for i := range choices {
		choices[i].URL += "#" + id
	}
	return choices
}

func (v *visit) show(p page) error { return v.showWith(http.StatusOK, p) }

func (v *visit) showWith(status int, p page) error {
	var html bytes.Buffer
	if err := templates()[p.templateName()].Execute(&html, p); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // fails only if the visitor has left
	return nil
}

func (v *visit) redirect(to string) {
	// http.Redirect would clean the path, which can bring a checked one to another form.
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
}

// refusal is an error of the pages' own.
type refusal struct {
	status int
	cause  string
}

func (r refusal) Error() string { return r.cause }

func (v *visit) statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	return v.StatusOf(err)
}

func (v *visit) missing() error {
	return refusal{http.StatusNotFound, fmt.Sprintf("there is no page %.200q", v.r.URL.Path)}
}

type problemPage struct {
	frame
	Problem string
}

func (v *visit) fail(err error) {
	status := v.statusOf(err)
	p := problemPage{v.frame("problem", "", http.StatusText(status)), err.Error()}
	p.Live = status == http.StatusServiceUnavailable && v.r.Method == http.MethodGet
	if v.showWith(status, p) != nil {
		http.Error(v.w, p.Problem, status)
	}
}
