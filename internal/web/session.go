package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tender/tender/internal/access"
)

// The cookie holds the token itself. So the server keeps no sessions: every replica
// knows the visitor, and none does once the token is revoked.
const (
	cookieName = "tender_token"
	cookieLife = 7 * 24 * time.Hour
)

func (v *visit) identify() (access.Caller, bool) {
	caller, known := v.Identify(v.r)
	if cookie, err := v.r.Cookie(cookieName); !known && err == nil {
		return v.FindToken(cookie.Value)
	}
	return caller, known
}

func (v *visit) setCookie(token string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // under Strict, a link from a chat would ask for the token again
		// Origin tells of TLS that ends at a proxy or another replica.
		Secure: v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https://"),
	})
}

type signInPage struct {
	frame
	Next, Problem string
}

func (v *visit) showSignIn(status int, next, problem string) error {
	return v.showWith(status, signInPage{frame{template: "signin", Title: "Sign in"}, next, problem})
}

// turnAway answers a stranger.
func (v *visit) turnAway() {
	next := v.r.URL.RequestURI()
	if v.r.Method == http.MethodGet && strings.Contains(v.r.Header.Get("Accept"), "text/html") {
		v.redirect("/sign-in?" + url.Values{"next": {next}}.Encode())
		return
	}
	v.w.Header().Set("WWW-Authenticate", `Bearer realm="tender"`)
	if err := v.showSignIn(http.StatusUnauthorized, next, "You are not signed in, so nothing was done."); err != nil {
		v.fail(err)
	}
}

// Browsers take \ for /, and drop tabs and line ends, so "/\host" leads to another host as "//host" does.
var localPath = regexp.MustCompile(`^/[a-z][!-\[\]-~]*$|^/\?[!-~]*$`)

func (v *visit) next() string {
	if next := v.param("next"); localPath.MatchString(next) {
		return next
	}
	return "/"
}

func (v *visit) askToken() error {
	if v.caller.User != "" {
		v.redirect(v.next())
		return nil
	}
	return v.showSignIn(http.StatusOK, v.next(), "")
}

func (v *visit) signIn() error {
	if v.FindToken != nil {
		token := strings.TrimSpace(v.r.PostForm.Get("token"))
		if _, known := v.FindToken(token); !known {
			return v.showSignIn(http.StatusUnauthorized, v.next(), "This server does not take that token. It is mistyped or revoked, or the server has not read its token file since.")
		}
		v.setCookie(token, cookieLife)
	}
	v.redirect(v.next())
	return nil
}

func (v *visit) signOut() error {
	v.setCookie("", -time.Second)
	v.redirect("/sign-in")
	return nil
}
