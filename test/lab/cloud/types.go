package cloud

const defaultType = "m5.2xlarge"

type (
	typesXML struct {
		Types []typeXML `xml:"instanceTypeSet>item"`
	}
	typeXML struct {
		Name       string    `xml:"instanceType"`
		CPUs       int       `xml:"vCpuInfo>defaultVCpus"`
		MiB        int       `xml:"memoryInfo>sizeInMiB"`
		Addresses  int       `xml:"networkInfo>ipv4AddressesPerInterface"`
		Interfaces int       `xml:"networkInfo>maximumNetworkInterfaces"`
		Cards      []cardXML `xml:"networkInfo>networkCards>item"`
	}
	cardXML struct {
		Index      int `xml:"networkCardIndex"`
		Interfaces int `xml:"maximumNetworkInterfaces"`
	}
)

var instanceTypes = map[string]typeXML{
	"t3.nano":     {CPUs: 2, MiB: 512, Addresses: 2, Interfaces: 2, Cards: []cardXML{{0, 2}}},
	"m5.large":    {CPUs: 2, MiB: 8 << 10, Addresses: 10, Interfaces: 3, Cards: []cardXML{{0, 3}}},
	defaultType:   {CPUs: 8, MiB: 32 << 10, Addresses: 15, Interfaces: 4, Cards: []cardXML{{0, 4}}},
	"r5.24xlarge": {CPUs: 96, MiB: 768 << 10, Addresses: 50, Interfaces: 15, Cards: []cardXML{{0, 15}}},
	"p4d.24xlarge": {
		CPUs: 96, MiB: 1152 << 10, Addresses: 50, Interfaces: 60, Cards: []cardXML{{0, 15}, {1, 15}, {2, 15}, {3, 15}},
	},
}

func describeTypes(f form) (typesXML, *refusal) {
	var found typesXML
	for _, name := range f.list("InstanceType") {
		known, ok := instanceTypes[name]
		if !ok {
			return typesXML{}, refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		known.Name = name
		found.Types = append(found.Types, known)
	}
	return found, nil
}
