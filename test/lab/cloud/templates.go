package cloud

const templateID = "lt-0123456789abcdef0"

type (
	templatesXML struct {
		Templates []templateXML `xml:"launchTemplates>item"`
	}
	templateXML struct {
		ID      string `xml:"launchTemplateId"`
		Default int    `xml:"defaultVersionNumber"`
		Latest  int    `xml:"latestVersionNumber"`
	}
	versionXML struct {
		ID      string `xml:"LaunchTemplateId"`
		Version string
	}
)

// ReviseTemplate adds a version to the launch template that all groups launch from, as $Latest.
func (c *Cloud) ReviseTemplate() {
	c.mu.Lock()
	defer c.unlock()
	c.latestVersion++
}

func (c *Cloud) describeTemplates(f form) (templatesXML, *refusal) {
	if id := f.get("LaunchTemplateId.1"); id != templateID {
		return templatesXML{}, refuse("InvalidLaunchTemplateId.NotFound",
			"The specified launch template, with template ID %s, does not exist", id)
	}
	return templatesXML{[]templateXML{{templateID, 1, c.latestVersion}}}, nil
}
