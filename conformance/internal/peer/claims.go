package peer

// A Claim is a part of the protocol that a peer says it has.
type Claim string

// The claims of peer-protocol.md.
const (
	Base      Claim = "open" // every peer has it, and none names it
	Access    Claim = "access"
	LockAlone Claim = "lock"
	Record    Claim = "record"
	Codes     Claim = "codes"
	Queue     Claim = "queue"
	Guarding  Claim = "guard"
	Handover  Claim = "handover"
	OnDemand  Claim = "client"
)

// Claims are all that a peer can name.
var Claims = []Claim{Access, LockAlone, Record, Codes, Queue, Guarding, Handover, OnDemand}

var opNeeds = map[string][]Claim{
	"lock":          {LockAlone},
	"listen":        {LockAlone},
	"clear-stale":   {LockAlone},
	"unlock":        {LockAlone},
	"inspect":       {Record},
	"chdir":         {Codes},
	"wait":          {Queue},
	"wait-lock":     {Queue, LockAlone},
	"guard":         {Guarding},
	"guard-failure": {Guarding},
	"take-over":     {Handover, Queue, LockAlone},
	"drain":         {Handover},
	"stop":          {Handover},
	"dial":          {OnDemand},
	"runtime-path":  {OnDemand},
}

// Needs returns what a peer must have claimed to be sent r.
func (r Request) Needs() (claims []Claim) {
	claims = append(claims, opNeeds[r.Op]...)
	if r.Mode != nil || r.Group != nil {
		claims = append(claims, Access)
	}
	if r.Version != "" || r.Below != "" {
		claims = append(claims, Record)
	}
	if r.Replace || r.Below != "" {
		claims = append(claims, Handover, Queue)
	}
	return claims
}
