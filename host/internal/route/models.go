package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/backend"
	"github.com/toolloop/toolloop/host/internal/backend/anthropic"
	"github.com/toolloop/toolloop/host/internal/backend/bedrock"
	"github.com/toolloop/toolloop/host/internal/backend/gemini"
	"github.com/toolloop/toolloop/host/internal/backend/local"
	"github.com/toolloop/toolloop/host/internal/backend/openaichat"
	"github.com/toolloop/toolloop/host/internal/backend/responses"
	"github.com/toolloop/toolloop/host/internal/backend/script"
	"github.com/toolloop/toolloop/host/internal/backend/textcalls"
	"github.com/toolloop/toolloop/host/internal/config"
	"github.com/toolloop/toolloop/host/internal/cost"
	"github.com/toolloop/toolloop/host/internal/nearest"
)

const (
	// defaultMaxOutput is below most models' own limit, which providers count
	// against the context window and against rate limits.
	defaultMaxOutput = 32_000
	// smallWindow is the least in which an agent can hold a few files.
	smallWindow    = 16_000
	connectTimeout = 10 * time.Second
)

// ErrNoModel means that no model was named, and none can be found.
var ErrNoModel = errors.New("no model is set up")

// Models turns the names in a configuration into models. All the routers of a
// session share them, and so share what is learnt of them, and the budget.
type Models struct {
	config  *config.Config
	catalog cost.Catalog
	client  *http.Client
	session string
	budget  *cost.Budget
	// own are the caller's own models.
	own map[string]llms.Model

	mu     sync.Mutex
	opened map[string]*Model
}

// NewModels returns the models of one session.
func NewModels(cfg *config.Config, sessionID string) *Models {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 90 * time.Second, TLSHandshakeTimeout: connectTimeout}
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	ms := &Models{config: cfg, catalog: cost.Load(cfg.CatalogPath()), client: &http.Client{Transport: transport}, session: sessionID, opened: map[string]*Model{}, own: map[string]llms.Model{}}
	if cfg.Limits.MaxCost != nil {
		ms.budget = cost.NewBudget(*cfg.Limits.MaxCost)
	}
	return ms
}

// Rebudget has the cost limit count from what a run has spent so far.
func (ms *Models) Rebudget(spent event.Spend) { ms.budget.Reset(*cmp.Or(spent.CostUSD, new(0.0))) }

// Close closes the connections to providers.
func (ms *Models) Close() { ms.client.CloseIdleConnections() }

// Default returns the name of the model to use when the user has named none.
func (ms *Models) Default(ctx context.Context) (string, error) {
	var variables []string
	for _, name := range ms.config.ProviderNames() {
		endpoint, err := ms.config.Endpoint(name)
		switch {
		case err != nil:
			return "", err
		case endpoint.Local:
			if info, err := local.Discover(ctx, ms.client, name, endpoint.BaseURL, ""); err == nil {
				return name + "/" + info.Model, nil
			}
		case endpoint.DefaultModel != "" && endpoint.HasKey():
			return name + "/" + endpoint.DefaultModel, nil
		case endpoint.DefaultModel != "":
			variables = append(variables, endpoint.KeyVars[0])
		}
	}
	return "", fmt.Errorf(`%w. To get one:
  - set a provider's key: %s
  - or start Ollama or llama.cpp's llama-server, with a model that can call tools
  - or run "toolloop init --user", and set model and a provider in that file
  - or try toolloop with no model: -m script/FILE`, ErrNoModel, strings.Join(variables, ", "))
}

// open returns the model that an alias or a provider/model names.
func (ms *Models) open(ctx context.Context, name string) (m *Model, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m = ms.opened[name]; m != nil {
		return m, nil
	}
	if path, ok := strings.CutPrefix(name, config.ScriptPrefix); ok {
		m = &Model{Model: cost.Model{ID: name, Vision: true, Price: &cost.Price{}}, scripted: true}
		m.llm, err = script.Load(path)
	} else if ms.own[name] != nil {
		m = ms.adopt(name)
	} else {
		m, err = ms.connect(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	if m.budget = ms.budget; m.budget != nil && m.Price == nil {
		return nil, fmt.Errorf("there is a cost limit, and the price of %s is not known; give it one with price = { input = …, output = … } in a [models] table", m.ID)
	}
	m.alias, ms.opened[name] = name, m
	return m, nil
}

func (ms *Models) connect(ctx context.Context, name string) (*Model, error) {
	own := ms.config.Models[name]
	endpoint, model, err := ms.locate(name)
	if err != nil {
		return nil, err
	}
	if err := endpoint.Lacks(); err != nil {
		return nil, fmt.Errorf("model %s: %w", name, err)
	}
	var found local.Info
	if endpoint.Local {
		// A server that is down is the first request's to report, or to fall back from.
		if found, err = local.Discover(ctx, ms.client, endpoint.Name, endpoint.BaseURL, model); err != nil && model == "" {
			return nil, fmt.Errorf("model %s: %w", name, err)
		}
		model = cmp.Or(model, found.Model)
	}
	m := &Model{Model: ms.describe(endpoint, model, own), endpoint: endpoint, name: model, textCalls: own.TextCalls}
	m.learn(found, own)
	if m.MaxOutput = cmp.Or(own.MaxOutput, min(m.MaxOutput, defaultMaxOutput)); own.MaxOutput == 0 && m.Window > 0 {
		if endpoint.API == "anthropic" { // which must be sent one
			m.MaxOutput = cmp.Or(m.MaxOutput, anthropic.DefaultMaxOutput)
		}
		m.MaxOutput = min(m.MaxOutput, m.Window/4)
	}
	if m.Reasoning && strings.Contains(model, "claude") && own.Temperature != nil && cmp.Or(own.ReasoningEffort, "none") != "none" {
		return nil, fmt.Errorf("model %s: Claude takes a temperature or a reasoning_effort, not both", name)
	}
	m.llm, err = map[string]func(backend.Config) (llms.Model, error){
		"openai-chat": openaichat.New, "openai-responses": responses.New, "anthropic": anthropic.New, "gemini": gemini.New, "bedrock": bedrock.New,
	}[endpoint.API](backend.Config{
		Provider: endpoint.Name, Model: model, BaseURL: endpoint.BaseURL, APIKey: endpoint.Key, Headers: endpoint.Headers, Client: ms.client, AWS: endpoint.AWS,
		FirstToken: time.Duration(endpoint.FirstTokenTimeout), Idle: time.Duration(endpoint.IdleTimeout),
		NoStream:  endpoint.Stream != nil && !*endpoint.Stream,
		MaxOutput: m.MaxOutput, Reasoning: m.Reasoning, Adaptive: m.Adaptive,
		Effort: own.ReasoningEffort, Temperature: own.Temperature, ExtraBody: own.ExtraBody, CacheKey: ms.session,
	})
	if err == nil && own.TextCalls {
		m.llm = textcalls.Wrap(m.llm)
	}
	return m, err
}

// locate returns the provider of an alias or a provider/model, and its own name
// for the model. A provider's name alone means its default model.
func (ms *Models) locate(name string) (endpoint config.Endpoint, model string, err error) {
	id := cmp.Or(ms.config.Models[name].ID, name)
	provider, model, qualified := strings.Cut(id, "/")
	if endpoint, err = ms.config.Endpoint(provider); endpoint.API == "bedrock" {
		model = strings.TrimPrefix(model, "converse/")
	}
	if model = cmp.Or(model, endpoint.DefaultModel); err == nil && (model != "" || endpoint.Local) {
		return endpoint, model, nil
	} else if qualified && err != nil {
		return endpoint, "", fmt.Errorf("model %s: %w", name, err)
	}
	if _, alias := ms.config.Models[name]; alias {
		return endpoint, "", fmt.Errorf(`[models.%s] needs an id of the form "provider/model"`, name)
	}
	for known := range ms.catalog.All() {
		if strings.HasSuffix(known.ID, "/"+id) {
			return endpoint, "", fmt.Errorf("unknown model %q; did you mean %q?", name, known.ID)
		}
	}
	return endpoint, "", fmt.Errorf("unknown model %q: it is not an alias, a route or provider/model%s", name, nearest.Hint(name, ms.config.ModelNames()))
}

// Describe returns what is known of an alias or a provider/model, and its provider.
func (ms *Models) Describe(name string) (cost.Model, config.Endpoint, error) {
	endpoint, model, err := ms.locate(name)
	return ms.describe(endpoint, model, ms.config.Models[name]), endpoint, err
}

// describe lays the user's figures over the catalog's.
func (ms *Models) describe(endpoint config.Endpoint, name string, own config.Model) cost.Model {
	model, known := ms.catalog.Lookup(endpoint.Name, name)
	if !known {
		// If it cannot see after all, the provider says so and the image is dropped.
		model = cost.Model{ID: endpoint.Name + "/" + name, Vision: true}
	}
	if endpoint.Local {
		model.Price = &cost.Price{}
	}
	model.Window, model.MaxOutput = cmp.Or(own.ContextWindow, model.Window), cmp.Or(own.MaxOutput, model.MaxOutput)
	model.Vision = *cmp.Or(own.Vision, &model.Vision)
	if p := own.Price; p != nil {
		model.Price = &cost.Price{Rates: cost.Rates{
			Input: *p.Input, Output: *p.Output, CacheRead: *cmp.Or(p.CacheRead, p.Input), CacheWrite: *cmp.Or(p.CacheWrite, p.Input),
		}}
	}
	return model
}
